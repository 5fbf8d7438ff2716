"""The universal background model: a Gaussian mixture of speech sounds in general (II, IV.B).

A chunk's supervector says how it departs from each sound. Unlike a single Gaussian, that hardly
depends on which words were said.
"""

from typing import NamedTuple

import numpy as np

from talktrack.speakers.features import CEPSTRA, PITCHES_HZ, Features
from talktrack.types import Floats

_SOUND_COLUMNS = np.r_[:10, CEPSTRA : CEPSTRA + 6]
"""The MFCC that tell more of the sound than of the voice."""
_SHARPNESS = 0.5
"""Posteriors are flattened, so that a short chunk informs more components."""
_RELEVANCE = 4.0
"""The frames that MAP adaptation needs to move a mean half way."""


def sounds(features: Features) -> Floats:
    """What assigns a frame to the components: some features, their squares, and 1."""
    values = np.column_stack([features.mfcc[:, _SOUND_COLUMNS], features.voicing])
    return np.column_stack([values, values**2, np.ones(len(values), np.float32)])


def traits(features: Features) -> Floats:
    """What is averaged in each component: 1, and then the static features."""
    pitch = features.voicing * (features.pitch.astype(np.float32) - len(PITCHES_HZ) / 2)
    ones = np.ones(len(pitch), np.float32)
    return np.column_stack(
        [ones, features.mfcc[:, :CEPSTRA], features.ripple, features.voicing, pitch]
    )


def posteriors(log_densities: Floats) -> Floats:
    densities = np.exp(log_densities - log_densities.max(axis=1, keepdims=True))
    shares: Floats = densities / densities.sum(axis=1, keepdims=True)
    return shares


class Background(NamedTuple):
    """The universal background model: a Gaussian mixture of everyone's speech."""

    components: Floats
    """(sounds, components): `sounds` times this gives each component's log density."""
    means: Floats
    """(components, traits but the first)."""
    stds: Floats
    nuisances: Floats
    """(directions, supervector): where one voice varies most, as with the room or the words.
    Each is scaled by the root of the share that is removed."""

    def occupy(self, features: Features) -> Floats:
        """(frames, components)."""
        return posteriors(_SHARPNESS * sounds(features) @ self.components)

    def supervector(self, sums: Floats) -> Floats:
        """From the (components, traits) sums of a chunk."""
        counts = sums[:, :1]
        shifts = ((sums[:, 1:] - counts * self.means) / self.stds / (counts + _RELEVANCE)).ravel()
        cleaned: Floats = shifts - (self.nuisances @ shifts) @ self.nuisances
        return cleaned
