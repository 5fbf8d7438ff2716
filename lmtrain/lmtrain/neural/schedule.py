"""The learning rate, and when training ends."""

import math
from dataclasses import dataclass

from lmtrain.recipe import TrainingSettings

_WARM_UP_SHARE = 0.02
# The share of the learning rate at which a restart begins.
_RESTART_RATE = 0.2
# Mikolov's rule, which the thesis follows: the log-likelihood must improve by 0.3% an epoch.
_MIN_IMPROVEMENT = 1.003
_HALVINGS = 7


@dataclass
class Schedule:
    """`linear` warms up and falls to zero. `halving` holds the rate until validation stalls, and
    then halves it before each of seven more epochs (section 10.1.4.2)."""

    settings: TrainingSettings
    steps_per_epoch: int
    halvings: int = 0
    previous_loss: float = math.inf

    @property
    def _first_steps(self) -> int:
        """Those before the restart, if there is one."""
        return math.ceil(float(self.settings.epochs) * self.steps_per_epoch)

    @property
    def total_steps(self) -> int:
        restart = self.settings.restart if self.settings.schedule == "linear" else 0
        return math.ceil(self._first_steps * (1 + restart))

    def rate(self, step: int) -> float:
        if self.settings.schedule == "halving":
            return self.settings.learning_rate * 0.5**self.halvings
        peak, steps = self.settings.learning_rate, self._first_steps
        if step >= steps:
            peak, step, steps = peak * _RESTART_RATE, step - steps, self.total_steps - steps
        warm = (step + 1) / max(_WARM_UP_SHARE * steps, 1)
        return peak * min(warm, 1 - step / steps)

    def end_epoch(self, validation_loss: float) -> None:
        stalled = validation_loss * _MIN_IMPROVEMENT > self.previous_loss
        if self.settings.schedule == "halving" and (self.halvings or stalled):
            self.halvings += 1
        self.previous_loss = validation_loss

    def finished(self, step: int) -> bool:
        return step >= self.total_steps or self.halvings > _HALVINGS
