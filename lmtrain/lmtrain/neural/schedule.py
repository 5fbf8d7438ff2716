"""The learning rate, and when training ends."""

import math
from dataclasses import dataclass

from lmtrain.recipe import TrainingSettings

_WARM_UP_SHARE = 0.02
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
    def total_steps(self) -> int:
        return math.ceil(float(self.settings.epochs) * self.steps_per_epoch)

    def rate(self, step: int) -> float:
        if self.settings.schedule == "halving":
            return self.settings.learning_rate * 0.5**self.halvings
        warm = (step + 1) / max(_WARM_UP_SHARE * self.total_steps, 1)
        return self.settings.learning_rate * min(warm, 1 - step / self.total_steps)

    def end_epoch(self, validation_loss: float) -> None:
        stalled = validation_loss * _MIN_IMPROVEMENT > self.previous_loss
        if self.settings.schedule == "halving" and (self.halvings or stalled):
            self.halvings += 1
        self.previous_loss = validation_loss

    def finished(self, step: int) -> bool:
        return step >= self.total_steps or self.halvings > _HALVINGS
