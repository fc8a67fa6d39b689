from dataclasses import dataclass


@dataclass(frozen=True)
class Capabilities:
    """What a backend can do. The rest of the program asks this, and never the backend's name."""

    has_model: bool = True
    """A language model answers: it reads the instructions, follows a conversation, can judge."""
    is_noisy: bool = True
    """The same message may fare differently twice, so a new failure needs confirming."""
    costs_money: bool = True
    """Its tokens are real ones, measured and paid for."""
    is_priced_by_us: bool = False
    """It reports tokens alone, so its cost is known only if the price list has the model."""
    loads_user_scope: bool = False
    """The user's own skills, instructions and servers count, beside the project's."""
    starts_agent: bool = False
    """A separate program runs inside the sandbox, and reads the assistant's files for itself."""
    runs_hooks: bool = False
    has_subagents: bool = False
    routes_by_asking: bool = False
    """To route alone it offers every route by name, which is another question than executing."""
    prompt_tokens: int = 0
    """About what its own prompt adds to each request."""
