"""Dynamic evaluation (Krause et al., 2018): a model that goes on learning from the text it scores.

A segment of the text is scored first and learned from afterwards, so no word sees itself or a later
one.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lmtrain.neural.layers import State
from lmtrain.neural.model import LanguageModel
from lmtrain.neural.precision import full_precision
from lmtrain.text.vocabulary import END_ID, Tokens

# These were chosen on the Penn Treebank's validation text. Segments of 10 take twice the time, and
# gain almost nothing.
SEGMENT_TOKENS = 20
# The gradients' usual size is measured in this many batches of segments of the training text.
_BATCHES, _STREAMS = 60, 16
# Times the mean of that size: no parameter's gradient is taken to be smaller.
_FLOOR = 0.3
# The share of its way back to its trained value that an average parameter goes after a segment.
_DECAY = 0.005
# Times the norm of a usual gradient.
_CLIP = 1.5


@dataclass(frozen=True)
class UpdateRule:
    """For each parameter, its step for a gradient of one, and its decay to its trained value."""

    steps: list[Tensor]
    decays: list[Tensor]
    largest_norm: float
    """A longer gradient is clipped, so that no text can make the model diverge."""


def update_rule(gradient_sizes: Sequence[Tensor], rate: float) -> UpdateRule:
    """RMSprop with the training text's statistics. Parameters that move much also return soon."""
    mean = sum(float(size.sum()) for size in gradient_sizes) / sum(map(torch.numel, gradient_sizes))
    return UpdateRule(
        [rate / (size + _FLOOR * mean) for size in gradient_sizes],
        [(size * (_DECAY / mean)).clamp_max(1) for size in gradient_sizes],
        # The sizes are those of a mean over the streams.
        _CLIP * math.sqrt(_STREAMS * sum(float(size.square().sum()) for size in gradient_sizes)),
    )


def gradient_sizes(model: LanguageModel, training: Tokens) -> list[Tensor]:
    """The root mean square of each parameter's gradient on the training text."""
    learner = _trainable(model)
    squares = [torch.zeros_like(parameter) for parameter in _parameters(learner)]
    offsets = np.arange(SEGMENT_TOKENS + 1)[:, None]
    for starts in np.random.default_rng(0).integers(len(training), size=(_BATCHES, _STREAMS)):
        batch = model.tensor(training[(starts + offsets) % len(training)])
        *_, gradients = _score_and_differentiate(learner, batch, {})
        for square, gradient in zip(squares, gradients, strict=True):
            square.addcmul_(gradient, gradient)
    return [square.div_(_BATCHES).sqrt_() for square in squares]


class Learner:
    """A copy of a model that reads one text, from a fresh start."""

    def __init__(self, model: LanguageModel, rule: UpdateRule) -> None:
        self.model = _trainable(model)
        self.state: State = {}
        """After the segments that have been learned."""
        self._trained = _parameters(model)
        self._rule = rule

    def learn(self, segment: Tensor) -> tuple[Tensor, Tensor]:
        """Score each token of `segment` but the first, which ended the segment before, and then
        learn from them. Returns their log probabilities, and the hidden layer before each."""
        log_probabilities, hidden, self.state, gradients = _score_and_differentiate(
            self.model, segment[:, None], self.state
        )
        norm = math.sqrt(torch.stack([g.flatten() @ g.flatten() for g in gradients]).sum())
        scale = self._rule.largest_norm / max(norm, self._rule.largest_norm)
        with torch.no_grad():
            for parameter, gradient, trained, step, decay in zip(
                _parameters(self.model),
                gradients,
                self._trained,
                self._rule.steps,
                self._rule.decays,
                strict=True,
            ):
                parameter.lerp_(trained, decay).addcmul_(gradient, step, value=-scale)
        return log_probabilities, hidden

    def read(self, tokens: Tokens) -> Iterator[tuple[Tensor, Tensor]]:
        """Learn a whole text, segment by segment."""
        stream = self.model.tensor(np.insert(tokens, 0, END_ID))
        for start in range(0, len(tokens), SEGMENT_TOKENS):
            yield self.learn(stream[start : start + SEGMENT_TOKENS + 1])


def _trainable(model: LanguageModel) -> LanguageModel:
    """A loaded model has no dropout, and cuDNN gives gradients only in the mode for training."""
    return copy.deepcopy(model).train()


def _parameters(model: LanguageModel) -> list[Tensor]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def _score_and_differentiate(
    model: LanguageModel, batch: Tensor, state: State
) -> tuple[Tensor, Tensor, State, list[Tensor]]:
    """The targets' log probabilities, the hidden layer, the next state, and the loss's gradient."""
    with torch.enable_grad(), full_precision(model.device):
        hidden, state = model(batch[:-1], state)
        hidden = hidden.flatten(0, 1)
        log_probabilities = model.scores(hidden).log_softmax(dim=1)
        log_probabilities = log_probabilities.gather(1, batch[1:].reshape(-1, 1))[:, 0]
        loss = -log_probabilities.sum() / (SEGMENT_TOKENS * batch.shape[1])
        gradients = torch.autograd.grad(loss, _parameters(model))
    return log_probabilities.detach(), hidden.detach(), state, [g.to_dense() for g in gradients]
