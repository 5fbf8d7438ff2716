"""The base of all that the server sends."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """What the server sends. A reader ignores keys that it does not know."""

    model_config = ConfigDict(use_attribute_docstrings=True)
