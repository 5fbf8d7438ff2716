"""AdamW or SGD, at a cost that does not grow with the vocabulary when the output is sampled."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from lmtrain.neural import parallel
from lmtrain.neural.layers import Sequential
from lmtrain.neural.model import LanguageModel
from lmtrain.recipe import TrainingSettings

_BETA2 = 0.999
_EPSILON = 1e-8


class RowOptimizer(nn.Module):
    """Updates the rows of a table that have a gradient, and lets the others wait.

    A waiting row's weight decay, and the fading of its second moment, are made up when it is next
    touched. There is no momentum, which would keep every row moving: a row takes at once the whole
    step that momentum would spread out. Adam's second moment is one number a row.
    """

    square: Tensor
    touched: Tensor
    decayed: Tensor

    def __init__(self, table: Tensor, settings: TrainingSettings, *, decays: bool) -> None:
        super().__init__()
        self.table = table.detach()
        self.adaptive = settings.optimizer == "adamw"
        self.gain = settings.table_rate
        self.weight_decay = float(settings.weight_decay) if decays else 0.0
        self.register_buffer("square", table.new_zeros(len(table)))
        self.register_buffer("touched", table.new_zeros(len(table), dtype=torch.int64))
        self.register_buffer("decayed", table.new_zeros(len(table), dtype=torch.float64))

    def step(
        self, words: Tensor | None, gradient: Tensor, rate: float, step: int, total_rate: float
    ) -> None:
        """`words` is None for all rows. `total_rate` sums the rates up to `step`, from 1."""
        index = slice(None) if words is None else words
        rows = self.table if words is None else self.table.index_select(0, words)
        self._decay(rows, index, total_rate)
        if self.adaptive:
            square = self.square[index] * _BETA2 ** (step - self.touched[index])
            square += (1 - _BETA2) / gradient.shape[1] * gradient.norm(dim=1).square()
            self.square[index], self.touched[index] = square, step
            scale = (square / (1 - _BETA2**step)).sqrt_().add_(_EPSILON).reciprocal_()
            rows.addcmul_(gradient, scale[:, None], value=-rate * self.gain)
        else:
            rows.add_(gradient, alpha=-rate * self.gain)
        if words is not None:
            self.table.index_copy_(0, words, rows)

    def catch_up(self, total_rate: float) -> None:
        self._decay(self.table, slice(None), total_rate)

    def _decay(self, rows: Tensor, index: Tensor | slice, total_rate: float) -> None:
        if self.weight_decay:
            owed = (total_rate - self.decayed[index]) * self.gain * self.weight_decay
            rows.mul_(torch.exp(-owed).to(rows.dtype)[:, None])
            self.decayed[index] = total_rate


class Optimizer:
    """The optimizer of a whole model: torch's for the layers, and by rows for the word tables."""

    def __init__(self, model: LanguageModel, settings: TrainingSettings, *, sampled: bool) -> None:
        self._model = model
        self._settings = settings
        self._steps = 0
        self._total_rate = 0.0
        tables = model.tables
        # A full softmax costs the whole vocabulary anyway, so there SGD is exactly the thesis's.
        by_row = sampled or settings.optimizer == "adamw"
        self._rows = nn.ModuleDict()
        for name, table in tables.named_parameters() if by_row else ():
            decays = name in ("embedding", "untied")
            self._rows[name] = RowOptimizer(table, settings, decays=decays)
        self._dense = [
            p for p in (model.encoder if by_row else model).parameters() if p.requires_grad
        ]
        matrices = [p for p in self._dense if p.dim() == 2 and p is not tables.bias]
        groups: list[dict[str, Any]] = [
            {"params": matrices, "weight_decay": settings.weight_decay},
            {"params": list(_without(self._dense, matrices)), "weight_decay": 0.0},
        ]
        # Momentum averages the gradients, in SGD as in Adam. Summed, they would make the thesis's
        # rate ten times as large, at which its RNN diverges.
        momentum = settings.momentum
        self._optimizer = (
            torch.optim.AdamW(groups, betas=(momentum, _BETA2), eps=_EPSILON, fused=True)
            if settings.optimizer == "adamw"
            else torch.optim.SGD(groups, momentum=momentum, dampening=momentum, fused=True)
        )

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply and clear the gradients."""
        self._steps += 1
        self._total_rate += rate
        updates: dict[str, tuple[Tensor | None, Tensor]] = {}
        for name, table in self._model.tables.named_parameters():
            assert table.grad is not None
            gradient = parallel.mean(table.grad)
            if name not in self._rows:
                table.grad = gradient.to_dense()
            elif gradient.is_sparse:
                gradient = gradient.coalesce()
                updates[name] = gradient.indices()[0], gradient.values()
            else:
                updates[name] = None, gradient
        self._clip(
            [p.grad for p in self._dense if p.grad is not None] + [g for _, g in updates.values()]
        )

        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()
        for name, optimizer in self._row_optimizers().items():
            optimizer.step(*updates[name], rate, self._steps, self._total_rate)
        self._bound_context_weights(updates.get("context", (None, None))[0])
        self._model.zero_grad()

    def catch_up(self) -> None:
        """Bring the waiting rows up to date, before the model is scored or kept."""
        for optimizer in self._row_optimizers().values():
            optimizer.catch_up(self._total_rate)

    def state_dict(self) -> dict[str, Any]:
        return {
            "dense": self._optimizer.state_dict(),
            "rows": self._rows.state_dict(),
            "steps": self._steps,
            "total_rate": self._total_rate,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state["dense"])
        self._rows.load_state_dict(state["rows"])
        self._steps, self._total_rate = state["steps"], state["total_rate"]

    def _row_optimizers(self) -> dict[str, RowOptimizer]:
        return {name: each for name, each in self._rows.items() if isinstance(each, RowOptimizer)}

    def _clip(self, gradients: list[Tensor]) -> None:
        if self._settings.clip:
            norm = math.sqrt(torch.stack([g.flatten() @ g.flatten() for g in gradients]).sum())
            if norm > self._settings.clip:
                for gradient in gradients:
                    gradient.mul_(self._settings.clip / norm)

    def _bound_context_weights(self, words: Tensor | None) -> None:
        """Keep SRNN's C in [0, 1] (section 10.1.3)."""
        for layer in self._model.encoder.modules():
            if isinstance(layer, Sequential) and isinstance(layer.weight, Tensor):
                layer.weight.clamp_(0, 1)
        if (table := self._model.tables.context) is not None:
            index = slice(None) if words is None else words
            table[index] = table[index].clamp(0, 1)


def _without(parameters: list[nn.Parameter], others: list[nn.Parameter]) -> list[nn.Parameter]:
    return [p for p in parameters if not any(p is other for other in others)]
