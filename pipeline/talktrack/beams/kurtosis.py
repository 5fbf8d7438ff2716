"""The kurtosis (6.18) of a superdirective beam toward each candidate."""

import math

import numpy as np

from talktrack.arrays.directions import axes
from talktrack.beams.superdirective import Design, make_design, point
from talktrack.beams.vectors import apply
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.messages import Spectrum
from talktrack.types import Floats, Records


class KurtosisMeter:
    """Forms a beam toward each candidate, and measures how peaked its samples are."""

    def __init__(self, setup: Setup) -> None:
        self._setup, framing = setup, setup.framing
        omega = 2 * np.pi * framing.frequencies_hz
        # Only the frame's middle half is made, and the window is divided out of it.
        position = np.linspace(0.25, 0.75, 2 * framing.bins)[:, None]
        phase = position * framing.length / framing.sample_rate * omega
        self._synthesis = np.array(
            [np.cos(phase), -np.sin(phase)] / np.sin(np.pi * position) ** 2, np.float32
        )
        self._in_use = b""

    def measure(self, candidates: Records, spectrum: Spectrum) -> None:
        """Fill in each candidate's `kurtosis`, as a logarithm."""
        if spectrum.in_use.tobytes() != self._in_use:
            self._in_use = spectrum.in_use.tobytes()
            self._design = make_design(self._setup, spectrum.in_use)
        _measure(candidates, spectrum, self._design, self._synthesis)


@kernel
def _measure(candidates: Records, spectrum: Spectrum, design: Design, synthesis: Floats) -> None:
    microphones, bins = spectrum.real.shape
    vectors = np.empty((2, 2, microphones, bins), np.float32)
    beam, loudest = np.empty((2, bins), np.float32), spectrum.power.max()
    for candidate in candidates:
        toward = axes(candidate.azimuth, candidate.elevation)[0]
        scale = point(toward, design, vectors[0], vectors[1])
        apply(vectors[1], spectrum.real, spectrum.imag, beam)
        for k in range(bins):
            gain = scale[k] * np.sqrt(spectrum.power[k] / loudest)
            beam[0, k], beam[1, k] = gain * beam[0, k], gain * beam[1, k]
        second = fourth = 1e-30
        for t in range(synthesis.shape[1]):
            sample = np.float32(0)
            for k in range(bins):
                sample += synthesis[0, t, k] * beam[0, k] + synthesis[1, t, k] * beam[1, k]
            second += float(sample) ** 2
            fourth += float(sample) ** 4
        candidate.kurtosis = math.log(
            min(synthesis.shape[1] * fourth / second**2, synthesis.shape[1])
        )
