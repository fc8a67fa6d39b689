from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable data that can be saved as JSON."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)
