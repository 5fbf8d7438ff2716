"""From evidence to faults: rule out bad channels, and try the geometry on the rest."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from talktrack.health import channels
from talktrack.health.evidence import Evidence
from talktrack.health.fit import SCALE_SLACK, Arrivals, Fit, clear_arrivals
from talktrack.types import Flags, Floats, Integers

PROOF = 5
"""The onsets that must show a fault before it is reported."""
_MISFIT_SHARE = 0.25
"""The share of clear onsets that must misfit. A wrong order may show from only some places."""
_LEAST_UNAMBIGUOUS = 3
"""So many onsets can vouch for the geometry against the ambiguous ones."""
_PURE_PEAK, _PURE_SLOWNESS = 0.97, 0.3
"""A plane wave with no room and no noise has GCCs this high, and comes from no nearer overhead."""


class Kind(StrEnum):
    """The kinds of fault, in the order in which they are reported."""

    SILENT = "silent"
    DEAD = "dead"
    COPIED = "copied"
    UNRELATED = "unrelated"
    NOISY = "noisy"
    INVERTED = "inverted"
    UNSYNCHRONIZED = "unsynchronized"
    CLIPPED = "clipped"
    COMMON_NOISE = "common_noise"
    GEOMETRY = "geometry"
    NO_AZIMUTH = "no_azimuth"


Findings = dict[Kind, tuple[int, ...]]
"""The microphones that have each fault; none where it is the array's."""

_TESTS = {
    Kind.DEAD: channels.dead,
    Kind.COPIED: channels.copied,
    Kind.UNRELATED: channels.unrelated,
    Kind.INVERTED: channels.inverted,
}
UNUSABLE = frozenset({*_TESTS, Kind.NOISY, Kind.UNSYNCHRONIZED})
"""The faults with which a channel does more harm than good."""


class Diagnosis(NamedTuple):
    """The faults that some onsets show."""

    findings: Findings
    working: Integers
    """The microphones on which the geometry was tried."""
    arrivals: Arrivals
    """The clear onsets' arrivals at the working microphones."""


def diagnose(
    evidence: Evidence, positions_m: Floats, among: Flags, noisy: Flags, least: int = PROOF
) -> Diagnosis:
    """The faults `among` these microphones that `least` onsets show.

    The `noisy` ones would mislead every test, so they are only asked whether they hear anything.
    """
    diagnosis = _diagnose(evidence, positions_m, among & ~noisy, least)
    if (among & noisy).any() and len(diagnosis.working) > 1:
        both = np.union1d(diagnosis.working, np.flatnonzero(among & noisy))
        if deaf := both[noisy[both] & channels.unrelated(evidence.among(both), least)].tolist():
            findings = diagnosis.findings
            findings[Kind.UNRELATED] = tuple(sorted([*findings.get(Kind.UNRELATED, ()), *deaf]))
    return diagnosis


def with_noisy(findings: Findings, noisy: Flags) -> Findings:
    """The findings, and those `noisy` microphones that no other fault rules out."""
    named = {m for kind in UNUSABLE & findings.keys() for m in findings[kind]}
    rest = tuple(m for m in np.flatnonzero(noisy).tolist() if m not in named)
    return findings | {Kind.NOISY: rest} if rest else findings


def _diagnose(evidence: Evidence, positions_m: Floats, among: Flags, least: int) -> Diagnosis:
    findings: Findings = {}
    working = np.flatnonzero(among)
    evidence = evidence.among(working)
    for kind, test in _TESTS.items():
        if len(working) < 2 or not (flags := test(evidence, least)).any():
            continue
        if kind == Kind.COPIED and _is_pure_wave(evidence, positions_m[working]):
            continue
        findings[kind], working = tuple(working[flags].tolist()), working[~flags]
        evidence = evidence.among(np.flatnonzero(~flags))
    if (flags := channels.clipped(evidence, least)).any():
        findings[Kind.CLIPPED] = tuple(working[flags].tolist())
    if len(working) < 2:
        return Diagnosis(findings, working, Arrivals.empty(len(working)))
    arrivals = clear_arrivals(evidence)
    # Clear onsets show a shorter offset, and then it is the geometry that does not fit.
    if 2 * len(arrivals.time_s) < len(evidence.time_s):
        spacing_m = np.linalg.norm(positions_m[:, None] - positions_m, axis=-1)
        flags = channels.unsynchronized(evidence, SCALE_SLACK * spacing_m.max(), least)
        if flags.any():
            findings[Kind.UNSYNCHRONIZED], working = tuple(working[flags].tolist()), working[~flags]
            arrivals = clear_arrivals(evidence.among(np.flatnonzero(~flags)))
    misfits = Fit(positions_m[working], arrivals.lead_m).misfits
    if misfits.any() and _are_aliases(misfits, arrivals.ambiguous):
        kept = ~(misfits & arrivals.ambiguous)
        arrivals, misfits = arrivals.take(kept), misfits[kept]
    if is_refuted(misfits, least):
        findings[Kind.GEOMETRY] = ()
    return Diagnosis(findings, working, arrivals)


def _are_aliases(misfits: Flags, ambiguous: Flags) -> bool:
    """Whether the ambiguous onsets misfit by their own fault, since the others fit."""
    others = misfits[~ambiguous]
    return len(others) >= _LEAST_UNAMBIGUOUS and not is_refuted(others, least=1)


def is_refuted(misfits: Flags, least: int = PROOF) -> bool:
    """Whether so many onsets misfit that the geometry must be wrong."""
    return bool(misfits.sum() >= max(least, _MISFIT_SHARE * len(misfits)))


def _is_pure_wave(evidence: Evidence, positions_m: Floats) -> bool:
    """A synthetic wave is the very same at microphones that lie abreast of it."""
    fit = Fit(positions_m, clear_arrivals(evidence).lead_m)
    first, second = np.triu_indices(len(positions_m), 1)
    pure = np.median(evidence.peak, axis=0)[first, second].min() > _PURE_PEAK
    return bool(
        pure and 2 * (~fit.misfits & (fit.slowness > _PURE_SLOWNESS)).sum() > len(fit.slowness)
    )
