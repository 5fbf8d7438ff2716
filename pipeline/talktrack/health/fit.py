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
_NEAREST_M = 0.4
"""A talker is at least this far from the microphones, on average. That bounds the wave's curve."""
_AMBIGUOUS_TROUGH = 0.75
"""A GCC that dips to this share of its peak rings, and its peak may be a whole period off."""
_TINY_M4 = 1e-10
"""Where a curve looks like a turn, as with three microphones, this keeps the wave plane."""
_WELL_SPREAD = 0.3
"""Along an axis with less than this share of the largest spread, leads do not show the scale."""
LEVEL_SLOWNESS = 0.92
"""That of a talker about 23° above the array."""
SCALE_SLACK = 1.25
"""An array may seem this many times larger than it is, as its housing bends sound."""


class Arrivals(NamedTuple):
    """The onsets whose pairs tell one story, whatever the geometry."""

    time_s: Floats
    lead_m: Floats
    """(onsets, microphones)."""
    ambiguous: Flags
    """(onsets,): whether a microphone barely hears it, or its band is narrow, as when only a
    hiss stands out of another's talk."""

    @classmethod
    def empty(cls, microphones: int) -> "Arrivals":
        return cls(np.zeros(0), np.zeros((0, microphones)), np.zeros(0, bool))

    def take(self, which: Flags) -> "Arrivals":
        return Arrivals._make(values[which] for values in self)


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
    ambiguous = evidence.trough.sum(axis=(1, 2)) > _AMBIGUOUS_TROUGH * evidence.peak.sum((1, 2))
    ambiguous |= evidence.peak.max(axis=2).min(axis=1) < _CLEAR_PEAK * evidence.chance
    leads_m -= leads_m.mean(axis=1, keepdims=True)
    return Arrivals(evidence.time_s, leads_m, ambiguous).take(clear)


class Fit:
    """A spherical wave for each onset, by least squares.

    A talker at s, whose mean distance from the microphones is R, gives the one at p the lead
    l = p·s/R - (|p|² - l²)/2R, but for a constant. That is linear in s/R and in the curvature 1/R.
    """

    def __init__(self, positions_m: Floats, lead_m: Floats) -> None:
        positions_m = positions_m - positions_m.mean(axis=0)
        shapes, spread_m, axes = np.linalg.svd(positions_m, False)
        spanned, well = spread_m > FLATNESS * spread_m[0], spread_m > _WELL_SPREAD * spread_m[0]
        self.shapes: Floats = shapes[:, spanned]
        """(microphones, dimensions): an orthonormal basis of the leads that a plane wave gives."""
        self.slowness: Floats = np.linalg.norm((lead_m @ shapes)[:, well] / spread_m[well], axis=1)
        """(onsets,): the length of the slowness vector, times the speed of sound.

        It is 1 at most, if the scale is right.
        """
        scale, squares_m2 = np.maximum(self.slowness, 1), (positions_m**2).sum(axis=1)
        bend_m2 = (lead_m**2 - scale[:, None] ** 2 * squares_m2) / 2
        bend_m2 -= bend_m2.mean(axis=1, keepdims=True)
        beyond_m2 = bend_m2 - bend_m2 @ self.shapes @ self.shapes.T
        curvature = np.vecdot(beyond_m2, lead_m) / (np.vecdot(beyond_m2, beyond_m2) + _TINY_M4)
        plane_m = lead_m - curvature.clip(0, 1 / _NEAREST_M)[:, None] * bend_m2
        parts = plane_m @ self.shapes
        self.toward: Floats = parts / spread_m[spanned] @ axes[spanned]
        """(onsets, 3): the direction, less its part across a flat array."""
        self.slack_m: Floats = _SLACK_M + _SLACK_SHARE * np.sqrt(squares_m2.mean()) * scale
        """(onsets,): the error that a right geometry may have."""
        self.error_m: Floats = plane_m - parts @ self.shapes.T
        """(onsets, microphones)."""

    @property
    def misshapen(self) -> Flags:
        """The onsets that no direction explains, at any scale."""
        flags: Flags = np.abs(self.error_m).max(axis=1) > self.slack_m
        return flags

    @property
    def misfits(self) -> Flags:
        """The onsets that no direction explains. Short leads are no fault: echoes shorten them."""
        return self.misshapen | (self.slowness > SCALE_SLACK)
