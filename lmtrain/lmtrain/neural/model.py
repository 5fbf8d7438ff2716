"""Every architecture of chapters 9-11 as one model: word tables around a stack of layers."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from lmtrain.neural.layers import (
    Dense,
    Dropout,
    Elman,
    Layer,
    Lstm,
    Members,
    Sequential,
    Stack,
    State,
    Step,
    Window,
    drop,
    glorot,
)
from lmtrain.recipe import ModelSettings, Network, Recipe, TrainingSettings
from lmtrain.text.vocabulary import Floats


@dataclass(frozen=True)
class DropoutRates:
    """The chances with which training drops each part of a model."""

    word: float = 0.0
    """A word's whole embedding, wherever it occurs in the step (Gal and Ghahramani, 2016)."""
    embedding: float = 0.0
    hidden: float = 0.0
    weight: float = 0.0
    """An LSTM's recurrent weights (Merity et al., 2018)."""
    variational: float = 0.0
    """An embedding's unit, for all of a stream's words in the step."""

    @classmethod
    def of(cls, settings: TrainingSettings) -> Self:
        """The rates of `settings`, which must be sized already."""
        return cls(
            settings.word_dropout,
            float(settings.embedding_dropout),
            float(settings.dropout),
            settings.weight_dropout,
            settings.variational_dropout,
        )


NO_DROPOUT = DropoutRates()


def stack(network: Network, width: int, dropout: DropoutRates) -> tuple[Stack, int]:
    """The layers of `network` over embeddings of `width`, and the width of their output."""
    layers: list[Layer] = []
    if network.kind == "fofe":
        layers.append(Sequential(network.forgetting, linear=True))
    elif network.kind == "srnn":
        learned = nn.Parameter(torch.rand(width))
        weights: dict[str, float | nn.Parameter | None]
        weights = {"fixed": network.forgetting, "independent": learned, "dependent": None}
        layers.append(Sequential(weights[network.context_weight]))
    elif network.kind == "lsrc":
        layers.append(Elman(width))
    elif network.kind == "mixture":
        built = [stack(member, width, replace(dropout, hidden=0.0)) for member in network.members]
        rates = [network.model_dropout * (m.kind in ("fnn", "fofe")) for m in network.members]
        layers.append(Members([member for member, _ in built], rates))
        width = sum(size for _, size in built)
    if network.kind in ("fnn", "fofe", "srnn"):
        layers.append(Window(network.context, of_embeddings=network.kind == "fnn"))
        width *= network.context

    for _ in range(network.layers):
        if network.kind in ("lstm", "lsrc"):
            layers.append(Lstm(width, network.hidden, dropout.weight))
        elif network.kind == "rnn":
            if width != network.hidden:  # The projection of section 11.3.1.
                layers.append(Dense(width, network.hidden, relu=False))
            layers.append(Elman(network.hidden))
        else:  # Eq. 9.9, or the mixture layer of eq. 10.13.
            layers.append(Dense(width, network.hidden, relu=True))
        layers.append(Dropout(dropout.hidden))
        width = network.hidden
    if network.bottleneck:
        layers.append(Dense(width, network.bottleneck, relu=True))
        width = network.bottleneck
    return Stack(layers), width


class Encoder(nn.Module):
    """From embeddings to the last hidden layer (eq. 9.6): all parameters with no row per word."""

    def __init__(self, settings: ModelSettings, dropout: DropoutRates) -> None:
        super().__init__()
        self.dropout = Dropout(dropout.embedding)
        self.stack, self.width = stack(settings, settings.embedding, dropout)
        if settings.tied and self.width != settings.embedding:
            self.stack.layers.append(Dense(self.width, settings.embedding, relu=False))
            self.width = settings.embedding
        for name, module in self.named_modules():
            if isinstance(module, Layer):
                module.name = name

    def forward(
        self, embeddings: Tensor, history: int, context_weights: Tensor | None, state: State
    ) -> tuple[Tensor, State]:
        embeddings = self.dropout(embeddings, None)
        step = Step(embeddings[:history], context_weights, state)
        return self.stack(embeddings[history:] if history else embeddings, step), step.after


class Tables(nn.Module):
    """The parameters with a row per word, of which a sampled step touches only a few rows."""

    def __init__(self, recipe: Recipe, width: int, unigram: Floats) -> None:
        super().__init__()
        model, output, words = recipe.model, recipe.output, len(unigram)

        def table(columns: int) -> nn.Parameter:
            if model.embedding_std == "glorot":
                return glorot(words, columns)
            return nn.Parameter(torch.empty(words, columns).normal_(std=model.embedding_std))

        self.embedding = table(model.embedding)
        self.untied = None if model.tied else table(width)
        bias = torch.from_numpy(unigram).log().float() + output.log_z
        self.bias = nn.Parameter(bias[:, None] if output.unigram_bias else torch.zeros(words, 1))
        dependent = any(n.kind == "srnn" and n.context_weight == "dependent" for n in model.walk())
        self.context = nn.Parameter(torch.rand(words, model.embedding)) if dependent else None

    @property
    def output(self) -> nn.Parameter:
        return self.embedding if self.untied is None else self.untied


def rows(table: Tensor, words: Tensor) -> Tensor:
    """The rows of `words`, with a gradient that holds those rows alone."""
    return nn.functional.embedding(words, table, sparse=True)


class LanguageModel(nn.Module):
    """A neural language model: the word tables, and the encoder between them."""

    def __init__(self, recipe: Recipe, unigram: Floats, dropout: DropoutRates = NO_DROPOUT) -> None:
        super().__init__()
        self.encoder = Encoder(recipe.model, dropout)
        self.dropout = dropout
        self.temperature = 1.0
        self.tables = Tables(recipe, self.encoder.width, unigram)
        self.history = max(
            (n.context - 1 for n in recipe.model.walk() if n.kind == "fnn"), default=0
        )

    @property
    def device(self) -> torch.device:
        return self.tables.embedding.device

    def tensor(self, tokens: ArrayLike) -> Tensor:
        return torch.from_numpy(np.array(tokens, dtype=np.int64)).to(self.device)

    def forward(
        self, words: Tensor, state: State, encoder: nn.Module | None = None
    ) -> tuple[Tensor, State]:
        """The last hidden layer after each of `words`, `(time, streams)`, and the next state.

        `encoder` stands in for the model's own, once DistributedDataParallel has wrapped that.
        """
        tables = self.tables
        context = None if tables.context is None else rows(tables.context, words)
        # `</s>` is word 0, so a state of zeros is a fresh start here too.
        earlier = state.get("words", words.new_zeros(self.history, words.shape[1], 1))
        seen = torch.cat([earlier[..., 0], words])
        embeddings = rows(tables.embedding, seen)
        if self.training and self.dropout.word:
            distinct, places = torch.unique(seen, return_inverse=True)
            kept = drop(embeddings.new_ones(len(distinct), 1), self.dropout.word)
            embeddings = embeddings * kept[places]
        if self.training and self.dropout.variational:
            embeddings = embeddings * drop(torch.ones_like(embeddings[0]), self.dropout.variational)
        hidden, state = (encoder or self.encoder)(embeddings, self.history, context, state)
        return hidden, {**state, "words": seen[len(words) :, :, None]}

    def scores(self, hidden: Tensor, words: slice = slice(None)) -> Tensor:
        """The unnormalized log probabilities of a range of words."""
        scale, bias = 1 / self.temperature, self.tables.bias[:, 0][words]
        return torch.addmm(bias, hidden, self.tables.output[words].T, beta=scale, alpha=scale)

    def target_scores(self, hidden: Tensor, targets: Tensor) -> Tensor:
        """The unnormalized log probability of one word for each row of `hidden`."""
        products = hidden * rows(self.tables.output, targets)
        return (products.sum(dim=1) + rows(self.tables.bias, targets)[:, 0]) / self.temperature

    def shared_scores(self, hidden: Tensor, words: Tensor, offsets: Tensor) -> Tensor:
        """The scores of `words` for every row of `hidden`, less an offset per word."""
        bias = rows(self.tables.bias, words)[:, 0] - offsets
        return torch.addmm(bias, hidden, rows(self.tables.output, words).T)

    def count_parameters(self, *, biases: bool = True) -> int:
        return sum(
            math.prod(parameter.shape)
            for name, parameter in self.named_parameters()
            if parameter.requires_grad and (biases or "bias" not in name)
        )


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")
