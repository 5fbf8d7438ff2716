"""How well a geometry explains the times at which onsets reach the microphones.

Times are given as leads: the distance by which a microphone is nearer the sound than their centre.
"""

from typing import NamedTuple

import numpy as np

from talktrack.arrays.geometry import FLATNESS
from talktrack.health.evidence import Evidence
from talktrack.types import Flags, Floats

_AGREEMENT = 0.1
"""A pair agrees with the others if its lead is within this many wavelengths of theirs."""
_AGREEING_SHARE = 0.6
"""In a clear onset, at least this share of every microphone's pairs agree."""
_CLEAR_PEAK = 3.5
"""And their peaks are this many times what chance gives."""
_SLACK_M, _SLACK_SHARE = 0.002, 0.14
"""A lead may be off by this, and by this share of the array's radius: no array is exact."""
_NEAREST_M = 0.75
"""And by the curve of the wave from a talker this near."""
_WELL_SPREAD = 0.3
"""Along an axis with less than this share of the largest spread, leads do not show the scale."""
SCALE_SLACK = 1.25
"""An array may seem this many times larger than it is, as its housing bends sound."""


class Arrivals(NamedTuple):
    """The onsets whose pairs tell one story, whatever the geometry."""

    time_s: Floats
    lead_m: Floats
    """(onsets, microphones)."""


def clear_arrivals(evidence: Evidence) -> Arrivals:
    """Take each microphone in turn as the reference, and keep the one most pairs agree with."""
    lead_m, count = evidence.lead_m, evidence.lead_m.shape[1]
    error_m = lead_m[:, None] - (lead_m[:, :, None, :] - lead_m[:, :, :, None])
    agrees = np.abs(error_m) < _AGREEMENT * evidence.wavelength_m[:, None, None, None]
    best = np.arange(len(lead_m)), agrees.sum(axis=(2, 3)).argmax(axis=1)
    agrees, partners = agrees[best], agrees[best].sum(axis=1)
    leads_m = lead_m[best] + (error_m[best] * agrees).sum(axis=1) / partners
    peak = (evidence.peak * agrees).sum(axis=(1, 2)) / (partners - 1).sum(axis=1)
    clear = (partners.min(axis=1) - 1 >= _AGREEING_SHARE * (count - 1)) & (
        peak > _CLEAR_PEAK * evidence.chance
    )
    return Arrivals(evidence.time_s[clear], (leads_m - leads_m.mean(axis=1, keepdims=True))[clear])


class Fit:
    """A plane wave for each onset, by least squares."""

    def __init__(self, positions_m: Floats, lead_m: Floats) -> None:
        shapes, spread_m, axes = np.linalg.svd(positions_m - positions_m.mean(axis=0), False)
        heard, well = spread_m > FLATNESS * spread_m[0], spread_m > _WELL_SPREAD * spread_m[0]
        self.shapes: Floats = shapes[:, heard]
        """(microphones, dimensions): an orthonormal basis of the leads that a plane wave gives."""
        parts = lead_m @ self.shapes
        self.toward: Floats = parts / spread_m[heard] @ axes[heard]
        """(onsets, 3): the direction, less its part across a flat array."""
        self.reach: Floats = np.linalg.norm((lead_m @ shapes)[:, well] / spread_m[well], axis=1)
        """(onsets,): the length of that. It is 1 at most, if the scale is right."""
        radius_m = np.sqrt((spread_m**2).sum() / len(positions_m)) * np.maximum(self.reach, 1)
        self.slack_m: Floats = _SLACK_M + _SLACK_SHARE * radius_m + radius_m**2 / (4 * _NEAREST_M)
        """(onsets,): the error that a right geometry may have."""
        self.error_m: Floats = lead_m - parts @ self.shapes.T
        """(onsets, microphones)."""

    @property
    def misshapen(self) -> Flags:
        """The onsets that no direction explains, at any scale."""
        flags: Flags = np.abs(self.error_m).max(axis=1) > self.slack_m
        return flags

    @property
    def misfits(self) -> Flags:
        """The onsets that no direction explains. Short leads are no fault: echoes shorten them."""
        return self.misshapen | (self.reach > SCALE_SLACK)
