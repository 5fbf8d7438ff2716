"""The output layers, as losses per word: `hidden` is `(targets, width)`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from lmtrain.neural.model import LanguageModel
from lmtrain.recipe import OutputSettings
from lmtrain.text.vocabulary import Floats

# Flatter than the unigram distribution, because rare words vary most with the context.
_SAMPLING_POWER = 0.75


class _CrossEntropy(torch.autograd.Function):
    """torch's `cross_entropy`, with one array of the scores' size and type in place of four."""

    @staticmethod
    def forward(context: Any, scores: Tensor, labels: Tensor) -> Tensor:
        probabilities = scores.softmax(dim=1, dtype=scores.dtype)
        right = probabilities.gather(1, labels[:, None])
        context.save_for_backward(probabilities.scatter_(1, labels[:, None], right - 1))
        right = right.to(torch.promote_types(right.dtype, torch.float32))
        return -right.clamp_min(torch.finfo(right.dtype).tiny).log().mean()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (errors,) = context.saved_tensors
        return errors.mul_(gradient / len(errors)), None


def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean negative log softmax of each row's label."""
    return torch.as_tensor(_CrossEntropy.apply(scores, labels))  # type: ignore[no-untyped-call]


class Loss:
    """An output layer's training criterion."""

    def __init__(self, model: LanguageModel, settings: OutputSettings, unigram: Floats) -> None:
        self.model = model
        self.settings = settings
        self.unigram = torch.from_numpy(unigram).to(model.device)

    def __call__(self, hidden: Tensor, targets: Tensor) -> Tensor:
        raise NotImplementedError


class Softmax(Loss):
    """Eq. 11.1."""

    def __call__(self, hidden: Tensor, targets: Tensor) -> Tensor:
        tables = self.model.tables
        return cross_entropy(torch.addmm(tables.bias[:, 0], hidden, tables.output.T), targets)


class BatchSoftmax(Loss):
    """A softmax over the batch's distinct targets, corrected by their chance of being there."""

    def __call__(self, hidden: Tensor, targets: Tensor) -> Tensor:
        words, labels = torch.unique(targets, return_inverse=True)
        present = -torch.expm1(len(targets) * torch.log1p(-self.unigram[words]))
        return cross_entropy(self.model.shared_scores(hidden, words, present.log().float()), labels)


class SampledSoftmax(Loss):
    """A softmax over each row's own target and one sample of words, corrected likewise.

    A batch's other targets share the row's topic, so using them as noise punishes a model for
    following the topic. This sample does not depend on the batch.
    """

    def __init__(self, model: LanguageModel, settings: OutputSettings, unigram: Floats) -> None:
        super().__init__(model, settings, unigram)
        self.samples = min(settings.samples, len(unigram))
        chances = torch.from_numpy(inclusion_chances(unigram**_SAMPLING_POWER, self.samples))
        self.edges = chances.cumsum(0)[:-1].to(model.device)
        self.log_chances = chances.log().float().to(model.device)

    def draw(self) -> Tensor:
        """Systematic sampling: distinct words, in order, each with exactly its chance."""
        start = torch.rand((), dtype=torch.float64, device=self.edges.device)
        points = start + torch.arange(self.samples, dtype=torch.float64, device=self.edges.device)
        return torch.searchsorted(self.edges, points, right=True)

    def __call__(self, hidden: Tensor, targets: Tensor) -> Tensor:
        words = self.draw()
        places = torch.searchsorted(words, targets).clamp_max(self.samples - 1)
        drawn = words[places] == targets
        # One more column holds the targets that the sample lacks.
        own = self.model.target_scores(hidden, targets) - self.log_chances[targets]
        shared = self.model.shared_scores(hidden, words, self.log_chances[words])
        own = own.masked_fill(drawn, -torch.inf).to(shared.dtype)
        scores = torch.cat([shared, own[:, None]], dim=1)
        return cross_entropy(scores, torch.where(drawn, places, self.samples))


def inclusion_chances(weights: Floats, samples: int) -> Floats:
    """Chances in proportion to `weights`, except that none passes 1, which sum to `samples`."""
    ranked = np.sort(weights)[::-1]
    # scales[k] shares what is left among the others, once the k heaviest words are certain.
    scales = (samples - np.arange(samples)) / np.cumsum(ranked[::-1])[::-1][:samples]
    scale = scales[np.argmax(scales * ranked[:samples] <= 1 + 1e-12)]
    return np.asarray(np.minimum(scale * weights, 1.0))


class Nce(Loss):
    """Eq. 11.5 in the log domain, with the unigram distribution as noise."""

    def __init__(self, model: LanguageModel, settings: OutputSettings, unigram: Floats) -> None:
        super().__init__(model, settings, unigram)
        self.edges = self.unigram.cumsum(0)[:-1]

    def draw(self) -> Tensor:
        points = torch.rand(self.settings.samples, dtype=torch.float64, device=self.edges.device)
        return torch.searchsorted(self.edges, points, right=True)

    def offsets(self, words: Tensor, noise_count: int) -> Tensor:
        """log(Z K p_n). A score less this is the log odds of data against noise (eq. 11.3)."""
        offsets = (noise_count * self.unigram[words]).log() + self.settings.log_z
        return offsets.to(self.model.tables.bias.dtype)


class SharedNce(Nce):
    """NCE with one draw of noise for the whole batch."""

    def __call__(self, hidden: Tensor, targets: Tensor) -> Tensor:
        noise = self.draw()
        data_odds = self.model.target_scores(hidden, targets) - self.offsets(targets, len(noise))
        noise_odds = self.model.shared_scores(hidden, noise, self.offsets(noise, len(noise)))
        return (softplus(-data_odds).sum() + softplus(noise_odds).sum()) / len(targets)


class BatchNce(Nce):
    """B-NCE (eq. 11.7-11.12), or adaptive B-NCE (eq. 11.13).

    Equal columns of the B x B matrix are computed once, and weighted by their number.
    """

    def __call__(self, hidden: Tensor, targets: Tensor) -> Tensor:
        adaptive = self.settings.kind == "adaptive-bnce"
        pool = torch.cat([targets, self.draw()]) if adaptive else targets
        words, columns, counts = torch.unique(pool, return_inverse=True, return_counts=True)
        odds = self.model.shared_scores(hidden, words, self.offsets(words, max(len(pool) - 1, 1)))
        # All count as noise. Then softplus(-x) = softplus(x) - x turns a row's target into data.
        as_noise: Tensor = softplus(odds).sum(dim=0) @ counts.to(odds.dtype)
        return (as_noise - odds.gather(1, columns[: len(targets), None]).sum()) / len(targets)


LOSSES: dict[str, type[Loss]] = {
    "softmax": Softmax,
    "batch-softmax": BatchSoftmax,
    "sampled-softmax": SampledSoftmax,
    "snce": SharedNce,
    "bnce": BatchNce,
    "adaptive-bnce": BatchNce,
}
