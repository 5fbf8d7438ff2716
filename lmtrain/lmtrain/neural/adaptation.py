"""A neural model that adapts to the text as it reads: dynamic evaluation, and a neural cache.

The cache (Grave et al., 2017) predicts the words that followed hidden states like the present one.
"""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from lmtrain.files import damaged, file_digest
from lmtrain.folder import RunFolder
from lmtrain.interpolation import fit_weights, interpolate
from lmtrain.neural import storage
from lmtrain.neural.dynamic import SEGMENT_TOKENS, Learner, gradient_sizes, update_rule
from lmtrain.neural.model import LanguageModel
from lmtrain.neural.precision import full_precision
from lmtrain.predictor import Reader
from lmtrain.text.vocabulary import Floats, Tokens

CACHE_TOKENS = 2000
# The settings are chosen on this much validation text, among these values.
_TUNING_TOKENS = 8000
_RATES = [6e-5 * 1.6**power for power in range(-8, 11)]
_FIRST_RATE = _RATES.index(6e-5)
_SHARPNESSES = (4.0, 6.0, 8.5, 12.0, 17.0, 24.0, 34.0)


@dataclass(frozen=True)
class AdaptationSettings:
    """What is chosen on a run's validation text."""

    rate: float
    """Dynamic evaluation's learning rate."""
    sharpness: float
    """The cache weighs a past state by exp(sharpness × its cosine with the present one)."""
    cache_weight: float


class NeuralCache:
    """The last hidden states of a text, each with the token that came next."""

    def __init__(self, sharpness: float) -> None:
        self._sharpness = sharpness
        self._states, self._tokens = torch.zeros(0), torch.zeros(0, dtype=torch.int64)

    def attend(self, hidden: Tensor, following: Tensor) -> tuple[Tensor, Tensor]:
        """For each of the next hidden states, a weight for each token before it, and those tokens.

        `following` holds the token after each of them. The text's first state has weights of NaN.
        """
        states = torch.cat([self._states, normalize(hidden.cpu())])
        ages = torch.arange(len(self._states), len(states))[:, None] - torch.arange(len(states))
        with full_precision(states.device):
            scores = self._sharpness * states[len(self._states) :] @ states.T
        scores.masked_fill_((ages < 1) | (ages > CACHE_TOKENS), -torch.inf)
        return scores.softmax(dim=1).double(), torch.cat([self._tokens, following.cpu()])

    def add(self, hidden: Tensor, following: Tensor) -> None:
        self._states = torch.cat([self._states, normalize(hidden.cpu())])[-CACHE_TOKENS:]
        self._tokens = torch.cat([self._tokens, following.cpu()])[-CACHE_TOKENS:]

    def read(self, hidden: Tensor, following: Tensor) -> Tensor:
        """The probability of each following token, which is then added."""
        weights, tokens = self.attend(hidden, following)
        self.add(hidden, following)
        return (weights * (tokens == following.cpu()[:, None])).sum(dim=1)


class AdaptivePredictor:
    """Each text, and each reader, starts from the trained model and an empty cache."""

    def __init__(
        self, model: LanguageModel, sizes: list[Tensor], settings: AdaptationSettings
    ) -> None:
        self.model = model
        self.settings = settings
        self._rule = update_rule(sizes, settings.rate)

    @classmethod
    def of_run(cls, folder: RunFolder) -> Self:
        """The settings are chosen at first use, and kept for as long as the model is the same."""
        model, digest = storage.load_model(folder), file_digest(folder.model)
        kept = storage.load(folder.adaptation) if folder.adaptation.exists() else {}
        if kept.get("sha256") != digest:
            sizes = gradient_sizes(model, folder.tokens("train"))
            settings = choose_settings(model, sizes, folder.tokens("valid")[:_TUNING_TOKENS])
            kept = {"sha256": digest, "gradient_sizes": sizes, "settings": asdict(settings)}
            with suppress(OSError):  # The run may be read-only.
                storage.save(folder.adaptation, kept)
        try:
            sizes = [size.to(model.device) for size in kept["gradient_sizes"]]
            return cls(model, sizes, AdaptationSettings(**kept["settings"]))
        except (KeyError, TypeError) as error:
            raise damaged(folder.adaptation) from error

    def log_probabilities(self, tokens: Tokens) -> Floats:
        segments = Learner(self.model, self._rule).read(tokens)
        own, cached = _with_cache(segments, tokens, self.settings.sharpness)
        return np.log(self._mixed(np.exp(own), cached))

    def reader(self) -> Reader:
        learner, cache = Learner(self.model, self._rule), NeuralCache(self.settings.sharpness)
        segment: list[int] = []  # The tokens read since the last update.

        @torch.no_grad()
        def predict(count: int) -> Floats:
            """The distributions after the segment's last `count` tokens."""
            inputs = self.model.tensor(np.array(segment))
            with full_precision(self.model.device):
                hidden = learner.model(inputs[:, None], learner.state)[0][:, 0]
                own = learner.model.scores(hidden[-count:]).double().softmax(dim=1).cpu()
            # The token after the last state is not known yet, and no state gives it any weight.
            weights, tokens = cache.attend(hidden, inputs.roll(-1))
            cached = torch.zeros_like(own).index_add_(1, tokens, weights[-count:])
            cached[weights[-count:, 0].isnan()] = torch.nan
            return self._mixed(own.numpy(), cached.numpy())

        def read(tokens: Tokens) -> Floats:
            rows, unread = [], deque(tokens.tolist())
            while unread:
                if len(segment) == SEGMENT_TOKENS:
                    whole = self.model.tensor(np.array([*segment, unread[0]]))
                    cache.add(learner.learn(whole)[1], whole[1:])
                    segment.clear()
                count = min(SEGMENT_TOKENS - len(segment), len(unread))
                segment.extend(unread.popleft() for _ in range(count))
                rows.append(predict(count))
            return np.concatenate(rows)

        return read

    def _mixed(self, own: Floats, cached: Floats) -> Floats:
        weight = self.settings.cache_weight
        return np.where(np.isnan(cached), own, (1 - weight) * own + weight * cached)


def choose_settings(
    model: LanguageModel, sizes: list[Tensor], tokens: Tokens
) -> AdaptationSettings:
    """The rate under which held-out `tokens` are likeliest, and then the best cache beside it."""
    readings: dict[int, list[tuple[Tensor, Tensor]]] = {}

    def likelihood(place: int) -> float:
        if place not in readings:
            readings[place] = list(Learner(model, update_rule(sizes, _RATES[place])).read(tokens))
        total = torch.cat([scores for scores, _ in readings[place]]).sum()
        return float(total.nan_to_num(nan=-torch.inf))

    best = _FIRST_RATE
    for direction in (-1, 1):
        while 0 <= best + direction < len(_RATES) and likelihood(best + direction) > likelihood(
            best
        ):
            best += direction
        if best != _FIRST_RATE:
            break

    trials = []
    for sharpness in _SHARPNESSES:
        own, cached = _with_cache(readings[best], tokens, sharpness)
        with np.errstate(divide="ignore"):
            scores = [own, np.log(cached)]
        weights = fit_weights(scores)
        total = float(interpolate(scores, weights).sum())
        trials.append((total, AdaptationSettings(_RATES[best], sharpness, weights[1])))
    return max(trials, key=lambda trial: trial[0])[1]


def _with_cache(
    segments: Iterable[tuple[Tensor, Tensor]], tokens: Tokens, sharpness: float
) -> tuple[Floats, Floats]:
    """Each token's log probability under the learner, and its probability under the cache."""
    cache = NeuralCache(sharpness)
    own, cached = np.empty(len(tokens)), np.empty(len(tokens))
    for index, (log_probabilities, hidden) in enumerate(segments):
        span = slice(index * SEGMENT_TOKENS, (index + 1) * SEGMENT_TOKENS)
        own[span] = log_probabilities.cpu()
        cached[span] = cache.read(hidden, torch.from_numpy(tokens[span].astype(np.int64)))
    return own, cached
