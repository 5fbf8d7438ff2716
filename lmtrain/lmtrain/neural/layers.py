"""The layers from which every architecture is stacked. Tensors are `(time, streams, features)`."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from lmtrain.neural.lstm_kernel import LstmKernel

# In a narrower LSTM, the weights' gradient stays in a CPU's cache, and torch's own is faster.
_KERNEL_SIZE = 480

State = dict[str, Tensor]
"""What the layers remember between steps, each `(..., streams, features)`. Empty at the start."""


@dataclass
class Step:
    """What a layer may need besides its input."""

    earlier: Tensor
    """The embeddings of the words before this step, for an FNN's window."""
    context_weights: Tensor | None
    """Each input word's C_w (eq. 10.3)."""
    before: State
    after: State = field(default_factory=dict)


class Layer(nn.Module):
    """A layer of the encoder, which may keep a state between steps."""

    name = ""
    """Its path in the model, which is its key in the state."""

    def recall(self, step: Step, *shape: int) -> Tensor:
        """The state is kept in the embeddings' type, whatever that of the products."""
        if self.name in step.before:
            return step.before[self.name]
        return step.earlier.new_zeros(shape)

    def remember(self, step: Step, value: Tensor) -> None:
        step.after[self.name] = value.detach().to(step.earlier.dtype)


class Stack(Layer):
    """Layers, one after another."""

    def __init__(self, layers: list[Layer]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, inputs: Tensor, step: Step) -> Tensor:
        for layer in self.layers:
            inputs = layer(inputs, step)
        return inputs


def drop(values: Tensor, rate: float) -> Tensor:
    """Dropout. A CPU draws numbers slowly, so each 64-bit draw decides four units."""
    if not values.is_cpu:
        return nn.functional.dropout(values, rate)
    size = values.numel()
    draws = torch.empty((size + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    kept = draws.view(torch.int16)[:size].view(values.shape) >= int(rate * 2**16) - 2**15
    return (values * kept.view(torch.uint8).to(values.dtype)).div_(1 - rate)


class Dropout(Layer):
    """Dropout of units, anew for each word."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, inputs: Tensor, step: Step) -> Tensor:
        return drop(inputs, self.rate) if self.training and self.rate else inputs


def glorot(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))


class Dense(Layer):
    """A ReLU layer, or a linear projection with no bias."""

    def __init__(self, inputs: int, outputs: int, *, relu: bool) -> None:
        super().__init__()
        self.weight = glorot(outputs, inputs)
        self.bias = nn.Parameter(torch.zeros(outputs)) if relu else None

    def forward(self, inputs: Tensor, step: Step) -> Tensor:
        outputs = nn.functional.linear(inputs, self.weight, self.bias)
        return outputs if self.bias is None else outputs.relu()


class Window(Layer):
    """The last `size` inputs side by side, oldest first (the sum in eq. 9.9)."""

    def __init__(self, size: int, *, of_embeddings: bool) -> None:
        super().__init__()
        self.size = size
        self.of_embeddings = of_embeddings

    def forward(self, inputs: Tensor, step: Step) -> Tensor:
        length = len(inputs)
        if self.of_embeddings:  # Looked up again, so that no gradient is cut at a step's edge.
            padded = torch.cat([step.earlier[len(step.earlier) - self.size + 1 :], inputs])
        else:
            padded = torch.cat([self.recall(step, self.size - 1, *inputs.shape[1:]), inputs])
            self.remember(step, padded[length:])
        return torch.cat([padded[i : i + length] for i in range(self.size)], dim=-1)


class Recurrent(Layer):
    """A layer whose output is a state that evolves in time."""


class Sequential(Recurrent):
    """P_t = f(E_t + C * P_t-1): SRNN's projection (eq. 10.2, 10.3), or FOFE's if f is linear.

    `weight` is C: a number, a vector to learn, or None for the word's own.
    """

    def __init__(self, weight: float | nn.Parameter | None, *, linear: bool = False) -> None:
        super().__init__()
        self.weight = weight
        self.linear = linear

    def forward(self, inputs: Tensor, step: Step) -> Tensor:
        weight = step.context_weights if self.weight is None else self.weight
        weights = torch.as_tensor(weight, dtype=inputs.dtype, device=inputs.device)
        state = self.recall(step, *inputs.shape[1:])
        states = []
        for embedding, context in zip(inputs, weights.expand_as(inputs), strict=True):
            state = torch.addcmul(embedding, context, state)
            state = state if self.linear else state.tanh()
            states.append(state)
        self.remember(step, state)
        return torch.stack(states)


class Elman(Recurrent):
    """H_t = tanh(E_t + H_t-1 V): the RNN (eq. 9.11), and LSRC's local state (eq. 10.5)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = glorot(size, size)
        self.bias = nn.Parameter(torch.zeros(size))

    def forward(self, inputs: Tensor, step: Step) -> Tensor:
        state = self.recall(step, *inputs.shape[1:])
        states = []
        for embedding in inputs + self.bias:
            state = torch.addmm(embedding, state, self.weight).tanh()
            states.append(state)
        self.remember(step, state)
        return torch.stack(states)


class Lstm(Recurrent):
    """Eq. 9.13-9.16, and LSRC's global state (eq. 10.6-10.9)."""

    def __init__(self, inputs: int, size: int, weight_dropout: float) -> None:
        super().__init__()
        self.cell = nn.LSTM(inputs, size)
        self.weight_dropout = weight_dropout
        for parameter in self.cell.parameters():
            for gate in parameter.detach().chunk(4):
                nn.init.xavier_uniform_(gate) if gate.dim() == 2 else gate.zero_()
        self.cell.get_parameter("bias_hh_l0").requires_grad_(False)  # One bias a gate is enough.

    def forward(self, inputs: Tensor, step: Step) -> Tensor:
        size = self.cell.hidden_size
        state = self.recall(step, 2, inputs.shape[1], size)
        if size >= _KERNEL_SIZE and torch.is_autocast_enabled("cpu"):
            outputs, state = self._through_kernel(inputs, state)
        else:
            outputs, state = self._through_torch(inputs, state)
        self.remember(step, state)
        return outputs

    def _through_torch(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        if self.training and self.weight_dropout:
            name = "weight_hh_l0"
            dropped = {name: drop(self.cell.get_parameter(name), self.weight_dropout)}
            outputs, last = torch.func.functional_call(self.cell, dropped, (inputs, state.chunk(2)))
        else:
            outputs, last = self.cell(inputs, state.chunk(2))
        return outputs, torch.cat(last)

    def _through_kernel(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        input_weight, recurrent_weight, bias, _ = self.cell.parameters()
        recurrent = recurrent_weight.bfloat16()
        if self.training and self.weight_dropout:
            recurrent = drop(recurrent, self.weight_dropout)
        weight = torch.cat([input_weight.bfloat16(), recurrent], dim=1)
        outputs, last = LstmKernel.apply(inputs, weight, bias, state)  # type: ignore[no-untyped-call]
        return outputs, last


class Members(Layer):
    """A mixture's feature layer (eq. 10.12): its members' outputs side by side.

    In training, each member is dropped for each word with its own chance (section 10.3.3).
    """

    def __init__(self, members: list[Stack], dropout: list[float]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.dropout = dropout

    def forward(self, inputs: Tensor, step: Step) -> Tensor:
        features = [member(inputs, step) for member in self.members]
        if self.training and any(self.dropout):
            scales = self._draw_scales(inputs).unbind(dim=-1)
            features = [f * scale[..., None] for f, scale in zip(features, scales, strict=True)]
        return torch.cat(features, dim=-1)

    def _draw_scales(self, inputs: Tensor) -> Tensor:
        """Each member's factor for each word: 0 if it is dropped.

        A word keeps at least one member, and those kept make up for those dropped. The usual
        1 / (1 - rate) would scale up a mixture that is whole, which is how it is scored, and with
        so few members the layers above learn that scale.
        """
        rates = torch.tensor(self.dropout, device=inputs.device)
        kept = torch.rand(*inputs.shape[:2], len(rates), device=inputs.device) >= rates
        kept |= ~kept.any(dim=-1, keepdim=True)
        droppable = rates > 0
        share = droppable.sum() / (kept & droppable).sum(dim=-1, keepdim=True).clamp_min(1)
        return torch.where(droppable, kept * share, 1.0)
