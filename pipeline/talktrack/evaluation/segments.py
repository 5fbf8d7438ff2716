"""When people speak, for truth that gives only their places."""

import math
import re
from pathlib import Path

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.files import Recording
from talktrack.detection.thresholds import VoiceActivityDetector
from talktrack.errors import InputError
from talktrack.evaluation.tables import Table, load_rows
from talktrack.evaluation.truth import SAME_TIME_S, TICK_S, Truth, bridge_pauses
from talktrack.formats.tables import parse_number
from talktrack.frontend.setup import Setup
from talktrack.frontend.steps import spectra
from talktrack.settings import Settings
from talktrack.types import Flags


def read_segments(path: Path, truth: Truth) -> Flags:
    """(ticks, talkers), from RTTM or from a CSV with the columns start_s, end_s and talker."""
    speaking = np.zeros_like(truth.speaking)
    for talker, start_s, end_s in (
        _read_rttm(path) if path.suffix.lower() == ".rttm" else _read_csv(path)
    ):
        name = f"person{talker}" if talker.isdigit() else talker
        if name not in truth.talkers:
            raise InputError(f"{path} names the talker {talker!r}: use {', '.join(truth.talkers)}")
        if not start_s <= end_s:
            raise InputError(f"{path} has a segment from {start_s:g} s that ends before it starts")
        times_s = truth.times_s + SAME_TIME_S
        speaking[:, truth.talkers.index(name)] |= (start_s <= times_s) & (times_s < end_s)
    return speaking


def _read_csv(path: Path) -> list[tuple[str, float, float]]:
    table = Table(path, ("start_s", "end_s", "talker"))
    if not len(table):
        raise InputError(f"{path} has no segment")
    return list(
        zip(table.texts("talker"), table.numbers("start_s"), table.numbers("end_s"), strict=True)
    )


def _read_rttm(path: Path) -> list[tuple[str, float, float]]:
    segments, recordings = [], set()
    for number, (kind, *fields) in load_rows(path, lambda row: row.cells[0] == "SPEAKER")[0]:
        if re.match(r"SPEAKER\b", kind):
            try:
                recording, _, start, length, _, _, talker, *_ = fields
                start_s, length_s = parse_number(start), parse_number(length)
                if not (0 <= start_s < math.inf and 0 <= length_s < math.inf):
                    raise ValueError(fields)
            except ValueError as error:
                raise InputError(
                    f"{path}, line {number} is not RTTM: "
                    "write SPEAKER RECORDING 1 START_S LENGTH_S <NA> <NA> TALKER <NA> <NA>"
                ) from error
            segments.append((talker, start_s, start_s + length_s))
            recordings.add(recording)
    if not segments:
        raise InputError(f"{path} has no SPEAKER line")
    if len(recordings) > 1:
        raise InputError(
            f"{path} is about {len(recordings)} recordings, such as {min(recordings)} and "
            f"{max(recordings)}: keep the lines of one"
        )
    return segments


def detect_speech(path: Path, array: MicrophoneArray) -> Flags:
    """(ticks, 1): where the voice activity detector hears anyone."""
    with Recording(path, array) as recording:
        setup = Setup(array, recording.sample_rate, Settings().changed(f"spectrum.hop_s={TICK_S}"))
        detector = VoiceActivityDetector(setup)
        frames = spectra(setup, recording.blocks())
        # A frame's middle is about a tick before its end, and the first frame ends at two ticks.
        loud = [False] + [detector.log_odds(spectrum, 1.0) >= 0 for spectrum in frames]
    return bridge_pauses(np.array(loud))[:, None]
