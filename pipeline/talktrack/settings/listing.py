"""Settings as a TOML file, each with its description."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from talktrack.formats.documents import Document


def toml_lines(document: Document, changed: Mapping[str, Any]) -> Iterator[str]:
    """What is not in `changed` is commented out, so that it goes on following the profile."""
    values = document.model_dump()
    for name, field in type(document).model_fields.items():
        if isinstance(table := getattr(document, name), Document):
            yield f"[{name}]\n"
            yield from toml_lines(table, changed.get(name, {}))
        else:
            yield from (f"## {line}" for line in str(field.description).splitlines())
            yield f"{'' if name in changed else '# '}{name} = {_toml_value(values[name])}\n"


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml_value(item)}' for key, item in value.items())} }}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_toml_value, value))}]"
    return json.dumps(value)
