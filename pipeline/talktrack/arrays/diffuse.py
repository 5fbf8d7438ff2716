"""The diffuse field: sound from all directions at once, as room noise and reverberation are."""

import numpy as np
import scipy.fft

from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.types import Flags, Floats

_BANDS = 512


def diffuse_coherence(positions_m: Floats, frequencies_hz: Floats) -> Floats:
    """(frequencies, microphones, microphones): sinc(2πfd/c)."""
    distance_m = np.linalg.norm(positions_m[:, None] - positions_m, axis=-1)
    coherence: Floats = np.sinc(2 * frequencies_hz[:, None, None] * distance_m / SPEED_OF_SOUND_M_S)
    return coherence


def diffuse_whitening(
    positions_m: Floats, frequencies_hz: Floats, in_use: Flags, loading: float
) -> Floats:
    """The inverse of the loaded coherence, with zeros for the microphones that are not in use."""
    both = np.outer(in_use, in_use)
    coherence = diffuse_coherence(positions_m, frequencies_hz) * both
    inverse: Floats = np.linalg.inv(coherence + loading * np.eye(len(in_use))) * both
    return inverse


def diffuse_noise(
    positions_m: Floats,
    samples: int,
    sample_rate: int,
    rng: np.random.Generator,
    dtype: type[np.float32 | np.float64] = np.float64,
) -> Floats:
    """(samples, microphones) of white noise of unit variance, with the diffuse coherence."""
    count = len(positions_m)
    width = scipy.fft.next_fast_len(samples // (2 * _BANDS) + 1)
    centres_hz = (np.arange(_BANDS) + 0.5) * sample_rate / (2 * _BANDS)
    mixing = np.linalg.cholesky(diffuse_coherence(positions_m, centres_hz) + 1e-9 * np.eye(count))
    spectra = np.empty((count, _BANDS, width), np.promote_types(dtype, np.complex64))
    for part in (spectra.real, spectra.imag):
        for band in range(_BANDS):
            part[:, band] = (rng.standard_normal((width, count)) @ mixing[band].T).T
    noise: Floats = spectra.view(spectra.real.dtype).reshape(count, -1)  # in the spectra's memory
    for spectrum, channel in zip(spectra, noise, strict=True):
        channel[:] = scipy.fft.irfft(spectrum.ravel() / 2**0.5, len(channel), norm="ortho")
    return noise.T[:samples]
