"""Typed, frozen documents that users write: settings, arrays and scenes."""

import difflib
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from talktrack.errors import InputError, reading

MAX_DOCUMENT_BYTES = 10_000_000


class Document(BaseModel):
    """A frozen record in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                inner = [
                    f"{name}.{key}"
                    for name, field in cls.model_fields.items()
                    if isinstance(field.default, Document) and hasattr(field.default, str(key))
                ]
                near = inner or difflib.get_close_matches(str(key), cls.model_fields, n=1)
                hint = f"did you mean {near[0]}?" if near else f"use {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}: {hint}")
        return values

    @classmethod
    def parse(cls, values: object, origin: object) -> Self:
        """Validate `values`; errors name `origin`, where they came from."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            cause = (
                problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list in [ ]")
            )
            raise InputError(": ".join(filter(None, (str(origin), key, cause)))) from error

    @classmethod
    def load(cls, path: str | Path, decode: Callable[[str], object] = tomllib.loads) -> Self:
        """Read a UTF-8 file, TOML unless `decode` says otherwise."""
        text = read_text(Path(path), MAX_DOCUMENT_BYTES)
        try:
            values = decode(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"cannot read {path}: {error}") from error
        return cls.parse(values, path)


def read_text(path: Path, most_bytes: int) -> str:
    """UTF-8, with or without a byte-order mark."""
    try:
        with reading(path):
            if path.stat().st_size > most_bytes:
                raise InputError(f"{path} is larger than the limit of {most_bytes // 10**6} MB")
            return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: give a text file, saved as UTF-8") from error
