"""The bundled scene: three synthetic voices that move and overlap, from tuning/demo."""

from pathlib import Path

AUDIO = Path(__file__).with_name("meeting.flac")
ARRAY = Path(__file__).with_name("meeting.array.json")
TRUTH = Path(__file__).with_name("meeting.truth.csv")
