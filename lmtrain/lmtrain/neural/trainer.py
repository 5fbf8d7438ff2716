"""Everything that changes during training, and the step that changes it."""

from typing import Any

import torch
from torch import Tensor

from lmtrain.errors import LmtrainError
from lmtrain.neural import parallel
from lmtrain.neural.batches import Batches
from lmtrain.neural.layers import State
from lmtrain.neural.model import DropoutRates, LanguageModel, best_device
from lmtrain.neural.optimizer import Optimizer
from lmtrain.neural.outputs import LOSSES, Softmax
from lmtrain.neural.precision import products_in, trains_in_bfloat16
from lmtrain.neural.schedule import Schedule
from lmtrain.recipe import Recipe
from lmtrain.text.vocabulary import END_ID, Floats, Tokens


class Trainer:
    """A model in training, with its batches, optimizer and schedule."""

    def __init__(self, recipe: Recipe, unigram: Floats, tokens: Tokens) -> None:
        self.settings = settings = recipe.training.sized(len(tokens))
        torch.manual_seed(settings.seed)  # Every process starts from the same tables,
        self.model = LanguageModel(recipe, unigram, DropoutRates.of(settings)).to(best_device())
        self.bfloat16 = trains_in_bfloat16(settings.precision, self.model.device)
        torch.manual_seed(settings.seed + 1 + parallel.rank())  # and draws its own noise.
        self.batches = Batches(tokens, int(settings.streams), settings.bptt, settings.seed)
        self.schedule = Schedule(settings, self.batches.steps_per_epoch)
        self.optimizer = Optimizer(self.model, settings, sampled=recipe.output.kind != "softmax")
        self.steps = 0
        self._encoder = parallel.wrap(self.model.encoder)
        self._loss = LOSSES[recipe.output.kind](self.model, recipe.output, unigram)
        self._full_loss = Softmax(self.model, recipe.output, unigram)
        self._sampled_steps = (1 - recipe.output.full_finish) * self.schedule.total_steps
        self._state: State = {}

    @property
    def epoch(self) -> float:
        return self.steps / self.batches.steps_per_epoch

    def step(self) -> float:
        """Learn from the next batch, and return its loss per word."""
        batch = self.batches[self.steps].to(self.model.device)
        criterion = self._loss if self.steps < self._sampled_steps else self._full_loss
        with products_in(self.model.device, bfloat16=self.bfloat16):
            hidden, self._state = self.model(batch[:-1], self._carried(batch[0]), self._encoder)
            loss = criterion(hidden.flatten(0, 1), batch[1:].flatten())
        torch.autograd.backward(loss + self._activation_penalty(hidden))
        self.optimizer.step(self.schedule.rate(self.steps))
        self.steps += 1
        return float(parallel.mean(loss.detach()))

    def _activation_penalty(self, hidden: Tensor) -> Tensor | float:
        """Activation regularization (Merity et al., 2018), of the last hidden layer."""
        weight = self.settings.activation_penalty
        return weight * hidden.float().square().mean() if weight else 0.0

    def _carried(self, first_words: Tensor) -> State:
        if self.steps % self.batches.steps_per_epoch == 0:
            return {}
        if not self.settings.fresh_starts:
            return self._state
        # Where a step happens to begin a line, forget the context, as scoring an item does.
        kept = (first_words != END_ID)[:, None]
        return {name: value * kept for name, value in self._state.items()}

    def state_dict(self) -> dict[str, Any]:
        """The whole state. Every process must call this."""
        cuda = self.model.device.type == "cuda"
        own = {
            "state": {name: value.cpu() for name, value in self._state.items()},
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state() if cuda else None,
        }
        return {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "schedule": [self.schedule.halvings, self.schedule.previous_loss],
            "steps": self.steps,
            "processes": parallel.gather(own),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if (count := len(saved["processes"])) != parallel.size():
            raise LmtrainError(
                f"the run was started with {count} processes. Resume it with {count}."
            )
        self.model.load_state_dict(saved["model"])
        self.optimizer.load_state_dict(saved["optimizer"])
        self.schedule.halvings, self.schedule.previous_loss = saved["schedule"]
        self.steps = saved["steps"]
        own = saved["processes"][parallel.rank()]
        self._state = {name: value.to(self.model.device) for name, value in own["state"].items()}
        torch.set_rng_state(own["random"])
        if own["cuda_random"] is not None and self.model.device.type == "cuda":
            torch.cuda.set_rng_state(own["cuda_random"])
