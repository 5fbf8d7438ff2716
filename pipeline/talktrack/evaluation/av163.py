"""The AV16.3 corpus's own truth: the mouths of moving talkers, and static talkers' places."""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import scipy.io

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.errors import InputError
from talktrack.evaluation.tables import LARGEST_NUMBER, load_rows
from talktrack.evaluation.truth import SAME_TIME_S, TICK_S, Truth, to_ticks
from talktrack.formats.tables import Row, parse_number
from talktrack.output.rotation import angles_deg
from talktrack.types import Floats

CENTRES_M = {"array1": (0.0, 0.4, 0.0), "array2": (0.0, -0.4, 0.0)}
TIMECODE_OFFSET_S = 10.0
_COLUMNS = "timecode_s flag x y z"
_LONGEST_GAP_S = 0.1
"""Between two rows further apart than this, the mouth's place is not known."""


def mouth_files(folder: Path) -> dict[str, Path]:
    """Each person's file, the interpolated one where there are two."""
    files = sorted(folder.glob("*.3dmouthgt"), key=lambda path: "interpolated" in path.name)
    people = {(re.findall(r"person\d+", path.name) or ["person1"])[0]: path for path in files}
    return dict(sorted(people.items()))


def is_sequence(folder: Path) -> bool:
    return bool(mouth_files(folder) or any(folder.glob("*_gt.mat")))


def read_mouths(files: dict[str, Path], array: MicrophoneArray) -> Truth:
    """`speaking` is true wherever the place is known: these files say nothing of silence."""
    paths = [_read_mouth(path) for path in files.values()]
    ticks = max(
        to_ticks(path[-1:, 0], file)[0] for path, file in zip(paths, files.values(), strict=True)
    )
    times_s = np.arange(ticks + 1) * TICK_S
    positions_m = np.stack([_interpolate(path, times_s) for path in paths], axis=1)
    azimuth_deg, elevation_deg = angles_deg(positions_m - _centre_m(array))
    return Truth(tuple(files), azimuth_deg, elevation_deg, np.isfinite(azimuth_deg))


def read_static(path: Path, array: MicrophoneArray) -> Truth:
    """Each of the numbered places counts as a talker."""
    try:
        static = scipy.io.loadmat(path, simplify_cells=True)["static_gt"]
        places_m = np.reshape(static["p3d"], (len(static["p3d"]), -1))[:3].T
        segments_s, indices = np.reshape(static["sp_seg"], (2, -1)).T, np.ravel(static["pos_ind"])
        ticks = to_ticks(segments_s.ravel(), path).reshape(-1, 2)
        speaking = np.zeros((ticks.max() + 1, len(places_m)), bool)
        for (start, stop), index in zip(ticks, indices, strict=True):
            if index not in range(1, len(places_m) + 1) or stop < start:
                raise ValueError(
                    f"a segment at place {index:g} has no such place, or runs backward"
                )
            speaking[start:stop, int(index) - 1] = True
    except (OSError, ValueError, LookupError, TypeError, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"{path} is no static_gt with p3d, sp_seg and pos_ind: {error}") from error
    angles = angles_deg(np.broadcast_to(places_m - _centre_m(array), (*speaking.shape, 3)))
    return Truth(tuple(f"place{n + 1}" for n in range(len(places_m))), *angles, speaking)


def with_speech(mouths: Truth, speaking: np.ndarray, note: str) -> Truth:
    """`speaking` is (ticks, talkers), or (ticks, 1) for all alike, and may be of another length."""
    ticks = min(len(speaking), len(mouths.speaking))
    return replace(
        mouths,
        azimuth_deg=mouths.azimuth_deg[:ticks],
        elevation_deg=mouths.elevation_deg[:ticks],
        speaking=mouths.speaking[:ticks] & speaking[:ticks],
        note=note,
    )


def _centre_m(array: MicrophoneArray) -> tuple[float, float, float]:
    if array.files not in CENTRES_M:
        raise InputError("AV16.3's truth needs one of its arrays: give av163 or av163-array2")
    return CENTRES_M[array.files]


def _read_mouth(path: Path) -> Floats:
    """Rows of audio time, x, y and z."""
    rows: list[list[float]] = []
    for row in load_rows(path, lambda row: len(_fields(row)) == 5)[0]:
        fields = _fields(row)
        if not fields or not (rows or re.match(r"[-+.\d]", fields[0])):  # blank, or a header
            continue
        try:
            timecode_s, flag, x, y, z = map(parse_number, fields)
        except ValueError as error:
            raise InputError(f"{path}, line {row.line} needs five numbers: {_COLUMNS}") from error
        rows.append([timecode_s - TIMECODE_OFFSET_S, x, y, z] if flag else [np.nan] * 4)
    table = np.reshape(rows, (-1, 4))
    seen: Floats = table[(np.abs(table) <= LARGEST_NUMBER).all(axis=1)]
    if not len(seen):
        raise InputError(f"{path} has no row of {_COLUMNS} in which the mouth was seen")
    return seen[np.argsort(seen[:, 0])]


def _fields(row: Row) -> list[str]:
    """Up to a comment."""
    return [cell for cell in takewhile(lambda cell: not cell.startswith("#"), row.cells) if cell]


def _interpolate(path: Floats, times_s: Floats) -> Floats:
    positions_m = np.stack([np.interp(times_s, path[:, 0], axis) for axis in path[:, 1:].T], axis=1)
    edges_s = np.r_[-np.inf, path[:, 0], np.inf]
    after = edges_s[np.searchsorted(edges_s, times_s - SAME_TIME_S)]
    before = edges_s[np.searchsorted(edges_s, times_s + SAME_TIME_S) - 1]
    positions_m[after - before > _LONGEST_GAP_S] = np.nan
    return positions_m
