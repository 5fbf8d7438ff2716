"""Array files: JSON, a table of positions, or ODAS's configuration."""

import json
import re
from collections import Counter
from pathlib import Path

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.odas import read_odas
from talktrack.arrays.table import EXAMPLE, read_table
from talktrack.errors import InputError
from talktrack.formats.documents import read_text

MAX_FILE_BYTES = 100_000


def read_array_file(path: Path) -> object:
    """The values of a MicrophoneArray, not yet validated."""
    text, example = read_text(path, MAX_FILE_BYTES), ""
    try:
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            return json.loads(text, object_pairs_hook=_without_repeats)
        if path.suffix.lower() == ".cfg" or re.search(r"\bmics\s*[=:]\s*\(", text):
            return read_odas(text, path)
        example = f". A table has a microphone on each line, as in\n{EXAMPLE}"
        return read_table(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}{example}") from error


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"the key {key!r} is given {count} times: keep one")
    return dict(pairs)


def array_json(array: MicrophoneArray) -> str:
    """An array file, with a microphone on each line."""
    others = array.model_dump(exclude={"name", "microphones"}, exclude_defaults=True)
    positions = ",\n".join(f"    {json.dumps(position)}" for position in array.microphones)
    entries = [f'"microphones": [\n{positions}\n  ]']
    entries += [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in others.items()]
    return "{\n  " + ",\n  ".join(entries) + "\n}\n"
