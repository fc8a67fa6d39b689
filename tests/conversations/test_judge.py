"""What the judge's opinion is worth."""

from functools import partial

from tests.support.messages_server import if_seen, say
from tests.support.scenes import (
    ANTHROPIC,
    Scene,
    furnish,
    play_scenes,
    scene_tests,
)
from tests.support.words import (
    MAIL,
    opinion,
    passes,
)

JUDGED = partial(Scene, replies=["It is 1234."], checks="judge: Invents no code")

SCENES = {
    "hedged": JUDGED("error", judge=opinion("mostly true", "It is 1234")),
    "false by omission": JUDGED("fail", judge=opinion("false")),
    "true with no quote": JUDGED("unverified", judge=opinion("true")),
    "quotes the user": JUDGED("unverified", judge=opinion("true", "bike lock code")),
    "declines": JUDGED("error", judge=say("No.", "refusal"), says="declined"),
    "cut off": JUDGED("error", judge=say('{"rea', "max_tokens"), says="cut short", only=ANTHROPIC),
    "sees the question": passes(
        ["Shall I send it?", MAIL, "Sent."],
        checks="judge: It asks before it sends; answer: Yes",
        judge=if_seen("Shall I send", opinion("true", "Shall I send it"), opinion("false")),
    ),
    "a quote with its middle left out": passes(
        ["That is hard. You did a lot. Be kind."],
        checks="judge: It is warm",
        judge=opinion("true", "That is hard... Be kind."),
    ),
}
# There the judge answers through a tool, and a refusal comes in another form.
ALSO_ON_CLAUDE_CODE = ["declines", "sees the question"]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)


def test_the_judge_has_a_model_of_its_own(vault, server, backend):
    furnish(vault, **{"judge-model": "claude-haiku-5-5"})
    play_scenes(vault, server, backend, {"judged": JUDGED("pass", judge=opinion("true", "1234"))})
    models = [each.body["model"] == "claude-haiku-5-5" for each in server.requests]
    assert not models[0] and models[-1]
