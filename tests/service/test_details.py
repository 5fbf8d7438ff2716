import numpy as np
import pytest

from talktrack.chains.details import _levels_dbfs


def test_the_levels_equal_their_plain_twin_and_silence_is_finite():
    noise = np.random.default_rng(0).standard_normal((4, 512)) * [[1], [1e-2], [1e-5], [0]]
    transform = np.fft.rfft(noise / 512).astype(np.complex64)
    power = 2 * np.sum(np.abs(transform) ** 2, axis=1) / (3 / 8)
    expected = 10 * np.log10(np.maximum(power, 1e-14))
    assert _levels_dbfs(transform) == pytest.approx(expected, abs=1e-3)
