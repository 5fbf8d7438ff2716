"""Typed, frozen documents that users write: settings, arrays and scenes."""

import difflib
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import webencodings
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
        """Read a text file, TOML unless `decode` says otherwise."""
        text = read_text(Path(path), MAX_DOCUMENT_BYTES)
        try:
            values = decode(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"cannot read {path}: {error}") from error
        return cls.parse(values, path)


def read_text(path: Path, most_bytes: int) -> str:
    """UTF-8, or what a byte-order mark says, with any line ending.

    Only labels and comments hold anything but ASCII. So a byte of an old code page does no harm
    as an escape such as \\xe9, under which different labels stay different.
    """
    with reading(path), path.open("rb") as file:
        is_large = path.stat().st_size > most_bytes
        content = b"" if is_large else file.read(most_bytes + 1)  # a pipe states no size
    if is_large or len(content) > most_bytes:
        limit = f"{most_bytes // 10**6} MB" if most_bytes >= 10**6 else f"{most_bytes // 1000} kB"
        raise InputError(f"{path} is larger than the limit of {limit}")
    text: str = webencodings.decode(content, "utf-8", "backslashreplace")[0]
    if "\0" in text:
        raise InputError(f"{path} is not text: give UTF-8, and a workbook saved as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n")
