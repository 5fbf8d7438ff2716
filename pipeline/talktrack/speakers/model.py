"""The speaker model, and its file."""

import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talktrack.errors import InputError
from talktrack.speakers.background import Background
from talktrack.speakers.experts import DURATION_PAIRS, KINDS, Experts
from talktrack.speakers.features import CONTEXT, FREQUENCIES_HZ, HOP_S, Features, describe
from talktrack.speakers.statistics import (
    DISTANCES,
    Fitted,
    Statistics,
    distances,
    fit_statistics,
    gather,
)
from talktrack.types import Flags, Floats

BUNDLED = Path(__file__).with_name("speakers.npz")
FORMAT_VERSION = 1
_MOST_BYTES = 100_000_000


class SpeakerModel(NamedTuple):
    """The maximum-entropy fusion of distances between voices: the built-in `VoiceModel`."""

    background: Background
    common: Floats
    """The covariance of the MFCC and LSP within a chunk of anyone's speech."""
    experts: Experts

    def describe(self, power: Floats, is_own: Flags, hop_s: float) -> Statistics:
        statistics = self.gather(describe(power).take(is_own))
        return statistics if hop_s == HOP_S else statistics.times(hop_s / HOP_S)

    def merge(
        self, a: Statistics, b: Statistics, weight: float = 1.0, longest_s: float = np.inf
    ) -> Statistics:
        return a.plus(b, weight).at_most(longest_s)

    def log_odds(self, a: Statistics, b: Statistics) -> float:
        return self.compare(self.fit(a), self.fit(b))

    def gather(self, features: Features) -> Statistics:
        """As `describe`, from features that are at hand."""
        return gather(features, self.background)

    def fit(self, statistics: Statistics) -> Fitted:
        statistics.fitted = statistics.fitted or fit_statistics(
            statistics, self.background, self.common
        )
        return statistics.fitted

    def compare(self, a: Fitted, b: Fitted) -> float:
        return self.experts.log_odds(distances(a, b), a.kinds + b.kinds, a.duration_s, b.duration_s)

    def save(self, path: Path) -> None:
        background = self.background._replace(nuisances=self.background.nuisances.astype("f2"))
        arrays = {"common": self.common, **background._asdict(), **self.experts._asdict()}
        with path.open("wb") as file:
            np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)

    def try_out(self) -> float:
        """Compare two noises. It compiles the kernels, and fails if the parts do not fit."""
        noises = np.random.default_rng(0).random((2, 4 * CONTEXT, len(FREQUENCIES_HZ)), np.float32)
        return self.log_odds(*(self.gather(describe(noise)) for noise in noises))


def load_model(path: str | Path = "") -> SpeakerModel:
    """A file that `train-speakers` wrote, or else the bundled one. It holds arrays, and no code."""
    path = Path(path or BUNDLED)
    try:
        return _read(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError) as error:
        raise InputError(f"{path} is no speaker model: make one with train-speakers") from error


@lru_cache(maxsize=4)
def _read(path: Path, _changed_ns: int) -> SpeakerModel:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise InputError(f"{path} holds more than the limit of {_MOST_BYTES // 10**6} MB")
    with np.load(path) as file:
        if (version := int(file["format_version"])) != FORMAT_VERSION:
            raise InputError(f"{path} is in format version {version}: upgrade talktrack to read it")
        model = SpeakerModel(
            Background(*(file[name].astype(np.float32) for name in Background._fields)),
            file["common"],
            Experts(
                file["distances"].astype(np.int8),
                *(file[n].astype(float) for n in Experts._fields[1:]),
            ),
        )
    which, shape = model.experts.distances, (KINDS, len(DURATION_PAIRS))
    fits = {part.shape for part in model.experts} == {(*shape, which.shape[-1])}
    # Kernels check no index.
    if not (fits and np.isin(which, range(len(DISTANCES))).all() and np.isfinite(model.try_out())):
        raise ValueError("its parts do not fit")
    return model
