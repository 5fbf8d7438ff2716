"""Each microphone's share of the sound: to even out its gain, and to notice when it dies."""

import math

import numpy as np

from talktrack.jit import kernel
from talktrack.messages import Spectrum
from talktrack.types import Records, record_type

_USUAL_WEIGHT = 0.1
"""About the mean weight of a bin in a conversation."""
_GAIN_RANGE = 100.0
"""A weak microphone's power is raised by this factor at most."""
DEAD_RATIO = 100.0
_DEAD_MARGIN, _ALIVE_MARGIN = math.log(DEAD_RATIO), math.log(25)
"""A microphone with 20 dB less of the sound than the others is dead, until it has 14 dB less."""
_LEAST_SHARE = 1e-4
HEALTH_S = 0.3
MICROPHONE = record_type(level="f8", log_share="f8", alive="?")
"""One microphone's power against the others': slowly, for its gain, and quickly, for its health."""


@kernel
def learn_levels(
    frame: int,
    band_bins: int,
    gain_memory: float,
    health_memory: float,
    microphones: Records,
    spectrum: Spectrum,
) -> float:
    """Follow each microphone's share of the sound. Returns the mean weight."""
    real, imag, weight, in_use = spectrum.real, spectrum.imag, spectrum.weight, spectrum.in_use
    total = np.float32(1e-6)
    for k in range(len(weight)):
        total += weight[k]
    mean_weight = float(total) / band_bins
    gain_rate = mean_weight * min(max(gain_memory, 1 / (frame + 1)) / _USUAL_WEIGHT, 0.5)
    health_rate = health_memory * min(mean_weight / _USUAL_WEIGHT, 1.0)
    levels, used = 0.0, 0
    for m, microphone in enumerate(microphones):
        power = np.float32(0)
        for k in range(len(weight)):
            power += weight[k] * (real[m, k] ** 2 + imag[m, k] ** 2)
        share = min(float(power / total), _GAIN_RANGE)
        log_share = math.log(share * microphone.level + _LEAST_SHARE)
        microphone.log_share += health_rate * (log_share - microphone.log_share)
        if in_use[m]:
            microphone.level = max(
                microphone.level * (1 + gain_rate * (share - 1)), 1 / _GAIN_RANGE
            )
            levels, used = levels + microphone.level, used + 1
    for m, microphone in enumerate(microphones):
        microphone.level = microphone.level * used / levels if in_use[m] else 1
    return mean_weight


@kernel
def check_health(microphones: Records) -> bool:
    """Against half of the array, so that one loud channel does not make the rest look dead."""
    changed = False
    for microphone in microphones:
        margin, louder = _DEAD_MARGIN if microphone.alive else _ALIVE_MARGIN, 0
        for other in microphones:
            louder += other.log_share - microphone.log_share > margin
        alive = 2 * louder < len(microphones)
        changed, microphone.alive = changed or alive != microphone.alive, alive
    return changed
