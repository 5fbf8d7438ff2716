"""Array files: JSON, a table of positions, or ODAS's configuration."""

import json
import re
from pathlib import Path

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.odas import read_odas
from talktrack.arrays.table import read_table
from talktrack.errors import InputError, reading

MAX_FILE_BYTES = 100_000


def read_array_file(path: Path) -> object:
    """The values of a MicrophoneArray, not yet validated."""
    with reading(path), path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    # Only labels and comments hold anything but ASCII, so an old code page does no harm.
    text = content.decode(json.detect_encoding(content), errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not text: give JSON, an ODAS .cfg, or a table saved as CSV")
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 1000} kB for an array")
    try:
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            return json.loads(content)
        if path.suffix.lower() == ".cfg" or re.search(r"\bmics\s*[=:]\s*\(", text):
            return read_odas(text, path)
        return read_table(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def array_json(array: MicrophoneArray) -> str:
    """An array file, with a microphone on each line."""
    others = array.model_dump(exclude={"name", "microphones"}, exclude_defaults=True)
    positions = ",\n".join(f"    {json.dumps(position)}" for position in array.microphones)
    entries = [f'"microphones": [\n{positions}\n  ]']
    entries += [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in others.items()]
    return "{\n  " + ",\n  ".join(entries) + "\n}\n"
