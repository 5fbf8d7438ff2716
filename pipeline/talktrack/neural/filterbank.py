"""Kaldi's log mel filterbank, which speaker embeddings take.

The tracker's own spectra will not do: made from those, CAM++ errs twice as often.
"""

import numpy as np
import scipy.fft

from talktrack.types import Floats

SAMPLE_RATE = 16000
BANDS = 80
FRAME, HOP = 400, 160
_TRANSFORM = 512
_LOWEST_HZ = 20
_EMPHASIS = 0.97
_WINDOW = (np.hanning(FRAME) ** 0.85).astype(np.float32)
"""Povey's."""


def _mel_filters() -> Floats:
    mels = np.log1p(scipy.fft.rfftfreq(_TRANSFORM, 1 / SAMPLE_RATE) / 700)[:, None]
    edges = np.linspace(np.log1p(_LOWEST_HZ / 700), mels[-1, 0], BANDS + 2)
    triangles = np.maximum(1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]), 0)
    return np.asarray(triangles, np.float32)


_MEL = _mel_filters()


def log_mel(frames: Floats) -> Floats:
    """(frames, BANDS) from (frames, FRAME) of samples, which are HOP apart."""
    frames = frames - frames.mean(axis=1, keepdims=True)
    emphasized = frames - _EMPHASIS * np.hstack([frames[:, :1], frames[:, :-1]])
    transform = scipy.fft.rfft(emphasized * _WINDOW, _TRANSFORM)
    power = (transform.real**2 + transform.imag**2) @ _MEL
    bands: Floats = np.log(power + np.finfo(np.float32).tiny)
    return bands
