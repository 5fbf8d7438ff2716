"""A neural model's exact probabilities, in memory that is bounded whatever the vocabulary."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from lmtrain.neural.layers import State
from lmtrain.neural.model import LanguageModel
from lmtrain.neural.precision import full_precision
from lmtrain.predictor import Reader, preceding
from lmtrain.text.vocabulary import Floats, Tokens

# A block of scores is 4 MB, which stays in a processor's cache.
_BLOCK_TOKENS, _BLOCK_WORDS = 512, 2048


class NeuralPredictor:
    """A trained neural model, which stays as it is while it reads."""

    def __init__(self, model: LanguageModel) -> None:
        self.model = model

    def log_probabilities(self, tokens: Tokens) -> Floats:
        scores, log_normalizers = self.scores(tokens)
        return scores - log_normalizers

    @torch.no_grad()
    def scores(self, tokens: Tokens) -> tuple[Floats, Floats]:
        """Each token's unnormalized log probability, and the log of its normalizer (eq. 11.1)."""
        scores, log_normalizers = np.empty(len(tokens)), np.empty(len(tokens))
        starts = range(0, len(self.model.tables.bias), _BLOCK_WORDS)
        for block, hidden in self.hidden_blocks(tokens):
            with full_precision(self.model.device):
                parts = (self.model.scores(hidden, slice(s, s + _BLOCK_WORDS)) for s in starts)
                sums = [_log_sum_exp_(part) for part in parts]
            log_normalizers[block] = torch.stack(sums).logsumexp(dim=0).cpu()
            scores[block] = self.model.target_scores(hidden, self.model.tensor(tokens[block])).cpu()
        return scores, log_normalizers

    @torch.no_grad()
    def hidden_blocks(self, tokens: Tokens) -> Iterator[tuple[slice, Tensor]]:
        """The last hidden layer before each token, the text being one unbroken stream."""
        inputs = preceding(tokens)
        state: State = {}
        for start in range(0, len(tokens), _BLOCK_TOKENS):
            block = slice(start, start + _BLOCK_TOKENS)
            hidden, state = self._read(inputs[block], state)
            yield block, hidden[:, 0]

    def reader(self) -> Reader:
        state: State = {}

        @torch.no_grad()
        def read(tokens: Tokens) -> Floats:
            nonlocal state
            hidden, state = self._read(tokens, state)
            with full_precision(self.model.device):
                return self.model.scores(hidden[:, 0]).double().softmax(dim=1).cpu().numpy()

        return read

    def _read(self, tokens: Tokens, state: State) -> tuple[Tensor, State]:
        with full_precision(self.model.device):
            hidden, state = self.model(self.model.tensor(tokens)[:, None], state)
        return hidden, state


def _log_sum_exp_(scores: Tensor) -> Tensor:
    """Like `logsumexp`, but in place."""
    peak = scores.amax(dim=1)
    return scores.sub_(peak[:, None]).exp_().sum(dim=1).log() + peak
