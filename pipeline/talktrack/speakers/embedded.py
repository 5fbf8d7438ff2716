"""The maximum-entropy model with a pretrained embedding's distances among its own."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talktrack.errors import InputError
from talktrack.neural.embedding import embed, fingerprint
from talktrack.neural.network import Network
from talktrack.speakers.experts import Experts
from talktrack.speakers.model import SpeakerModel
from talktrack.speakers.statistics import DISTANCES, Fitted, Statistics, distances
from talktrack.types import Flags, Floats

BUNDLED = Path(__file__).with_name("fusion.npz")
EMBEDDING = "speech_campplus_sv_zh_en_16k-common_advanced"
"""The model of 3D-Speaker's that the bundled fusion is fitted to."""
FUSED_DISTANCES = (*DISTANCES, "embedding", "whitened embedding")
_SAME_NETWORK = 0.99
"""The least cosine between fingerprints of two exports of one model."""


class Fusion(NamedTuple):
    """What was fitted to one embedding. It holds nothing of the network's weights."""

    fingerprint: Floats
    centre: Floats
    """The mean of everyone's embeddings."""
    whitening: Floats
    """(embedding, embedding): shrinks the directions in which one voice varies most."""
    experts: Experts
    """On `FUSED_DISTANCES`."""

    def distances(self, a: Fitted, b: Fitted, embeddings: Floats) -> Floats:
        """The value of each of `FUSED_DISTANCES`, with the two chunks' mean embeddings."""
        whitened = (embeddings - self.centre) @ self.whitening
        further = 1 - _cosine(*embeddings), 1 - _cosine(*whitened)
        return np.concatenate([distances(a, b), further])

    def save(self, path: Path) -> None:
        arrays = self._asdict()
        np.savez_compressed(path, **arrays.pop("experts")._asdict(), **arrays)


@cache
def load_fusion() -> Fusion:
    with np.load(BUNDLED) as file:
        experts = Experts(*(file[name] for name in Experts._fields))
        return Fusion(file["fingerprint"], file["centre"], file["whitening"], experts)


@dataclass
class EmbeddedVoice:
    """The built-in description of some speech, and the embeddings of any part of it."""

    statistics: Statistics
    embedded_s: float
    embeddings: Floats
    """Their sum, each times its seconds of speech."""

    @property
    def duration_s(self) -> float:
        return self.statistics.duration_s

    def __copy__(self) -> "EmbeddedVoice":
        """Without what the model has cached."""
        return EmbeddedVoice(self.statistics.times(1), self.embedded_s, self.embeddings)


class EmbeddedModel:
    """A `VoiceModel`. Voices are compared by the built-in model alone until both are embedded.

    `embed` is the slow step, and changes no state, so it may run late and on another thread.
    """

    def __init__(self, built_in: SpeakerModel, network: Network, fusion: Fusion) -> None:
        found = fingerprint(network)
        is_fit = found.shape == fusion.fingerprint.shape
        if not (is_fit and _cosine(found, fusion.fingerprint) > _SAME_NETWORK):
            raise InputError(
                f"{network.path} is not the embedding that talktrack is calibrated for: "
                f"give an ONNX export of 3D-Speaker's {EMBEDDING}"
            )
        self.built_in, self.network, self._fusion = built_in, network, fusion

    def describe(self, power: Floats, is_own: Flags, hop_s: float) -> EmbeddedVoice:
        statistics = self.built_in.describe(power, is_own, hop_s)
        return EmbeddedVoice(statistics, 0.0, np.zeros_like(self._fusion.centre))

    def embed(self, statistics: Statistics, bands: Floats) -> EmbeddedVoice:
        """One turn, from its statistics and its `filterbank.log_mel`."""
        duration_s = statistics.duration_s
        return EmbeddedVoice(statistics, duration_s, duration_s * embed(self.network, bands))

    def merge(
        self, a: EmbeddedVoice, b: EmbeddedVoice, weight: float = 1.0, longest_s: float = np.inf
    ) -> EmbeddedVoice:
        total_s = a.duration_s + weight * b.duration_s
        kept = longest_s / total_s if total_s > longest_s else 1.0
        return EmbeddedVoice(
            self.built_in.merge(a.statistics, b.statistics, weight, longest_s),
            kept * (a.embedded_s + weight * b.embedded_s),
            kept * (a.embeddings + weight * b.embeddings),
        )

    def log_odds(self, a: EmbeddedVoice, b: EmbeddedVoice) -> float:
        one, other = self.built_in.fit(a.statistics), self.built_in.fit(b.statistics)
        if np.isclose(min(a.embedded_s, b.embedded_s), 0):
            return self.built_in.compare(one, other)
        means = np.array([a.embeddings / a.embedded_s, b.embeddings / b.embedded_s])
        values, kinds = self._fusion.distances(one, other, means), one.kinds + other.kinds
        return self._fusion.experts.log_odds(values, kinds, a.embedded_s, b.embedded_s)


def _cosine(a: Floats, b: Floats) -> float:
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + np.finfo(float).tiny))
