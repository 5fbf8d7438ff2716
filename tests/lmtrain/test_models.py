"""Each architecture against the thesis's equations, written out in numpy, and its tables."""

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax

from lmtrain.neural.layers import Members, Stack, Step, drop
from lmtrain.neural.model import LanguageModel
from lmtrain.neural.predictor import NeuralPredictor
from lmtrain.recipe import load_recipe, recipe_names

WORDS, WIDTH = 11, 5
TOKENS = np.random.default_rng(0).integers(WORDS, size=17).astype(np.int32)
INPUTS = [0, *TOKENS[:-1]]
MIXTURE = '[{kind="lstm", hidden=4}, {kind="rnn", hidden=5}, {kind="fnn", hidden=3, context=2}]'


def build(*settings, words=WORDS):
    sizes = [f"embedding={WIDTH}", "hidden=7", "context=3", "tied=false"]
    recipe = load_recipe(overrides=[f"model.{setting}" for setting in (*sizes, *settings)])
    torch.manual_seed(0)
    model = LanguageModel(recipe, np.full(words, 1 / words)).double().eval()
    for name, parameter in model.named_parameters():
        if parameter.requires_grad and "context" not in name:
            parameter.data.uniform_(-0.7, 0.7)
    return model


class Thesis:
    """Takes a model's parameters in their order, a layer at a time."""

    def __init__(self, model):
        self.tables = {name: p.detach().numpy() for name, p in model.tables.named_parameters()}
        self.take = (
            p.detach().numpy() for p in model.encoder.parameters() if p.requires_grad
        ).__next__
        self.U = self.tables["embedding"]
        self.E = self.U[INPUTS]

    def relu(self, X):
        return np.maximum(X @ self.take().T + self.take(), 0)

    def window(self, P, size, padding):  # 9.9
        padded = [padding] * (size - 1) + list(P)
        return self.relu(np.array([np.concatenate(padded[t : t + size]) for t in range(len(P))]))

    def fnn(self, size=3):
        return self.window(self.E, size, self.U[0])

    def srnn(self, C, f=np.tanh):  # 10.2, 10.3
        P = [np.zeros(WIDTH)]
        for E, weight in zip(self.E, np.broadcast_to(C, self.E.shape), strict=True):
            P.append(f(E + weight * P[-1]))
        return self.window(P[1:], 3, P[0])

    def rnn(self, X):  # 9.11, 10.5
        V, b = self.take(), self.take()
        H = [np.zeros(len(V))]
        for E in X:
            H.append(np.tanh(E + H[-1] @ V + b))
        return np.array(H[1:])

    def lstm(self, X):  # 9.13-9.16, 10.6-10.9
        Vw, Vh, b = self.take(), self.take(), self.take()
        H, C = [np.zeros(Vh.shape[1])], 0
        for E in X:
            i, f, candidate, o = np.split(Vw @ E + Vh @ H[-1] + b, 4)
            C = expit(f) * C + expit(i) * np.tanh(candidate)
            H.append(expit(o) * np.tanh(C))
        return np.array(H[1:])

    def mixture(self):  # 10.12, 10.13
        features = self.lstm(self.E), self.rnn(self.E), self.fnn(2)
        S = np.split(self.take().T, [4, 9])
        return np.maximum(sum(H @ Sm for H, Sm in zip(features, S, strict=True)) + self.take(), 0)

    def output(self, H):  # 9.7
        W = self.tables.get("untied", self.U)
        return log_softmax(H @ W.T + self.tables["bias"].T, axis=1)


ARCHITECTURES = {
    "kind=fnn": lambda t: t.fnn(),
    "kind=fnn;context=1": lambda t: t.fnn(1),
    "kind=fnn;layers=2": lambda t: t.relu(t.fnn()),
    "kind=fofe": lambda t: t.srnn(0.7, f=lambda x: x),
    "kind=srnn;context_weight=fixed;forgetting=0.6": lambda t: t.srnn(0.6),
    "kind=srnn;context_weight=independent": lambda t: t.srnn(t.take()),
    "kind=srnn;context_weight=dependent": lambda t: t.srnn(t.tables["context"][INPUTS]),
    "kind=rnn;hidden=5": lambda t: t.rnn(t.E),
    "kind=rnn;bottleneck=4": lambda t: t.relu(t.rnn(t.E @ t.take().T)),
    "kind=lstm": lambda t: t.lstm(t.E),
    "kind=lstm;tied=true": lambda t: t.lstm(t.E) @ t.take().T,
    "kind=lstm;layers=2": lambda t: t.lstm(t.lstm(t.E)),
    "kind=lstm;bottleneck=4": lambda t: t.relu(t.lstm(t.E)),
    "kind=lsrc": lambda t: t.lstm(t.rnn(t.E)),
    "kind=lsrc;bottleneck=4": lambda t: t.relu(t.lstm(t.rnn(t.E))),
    f"kind=mixture;model_dropout=0.4;members={MIXTURE}": lambda t: t.mixture(),
}


@pytest.mark.parametrize("settings", ARCHITECTURES)
def test_model_follows_the_equations_however_the_text_is_cut(settings):
    model = build(*settings.split(";"))
    thesis = Thesis(model)
    expected = thesis.output(ARCHITECTURES[settings](thesis))
    predictor = NeuralPredictor(model)

    scores = predictor.log_probabilities(TOKENS)
    np.testing.assert_allclose(scores, expected[np.arange(len(TOKENS)), TOKENS], atol=1e-9)
    read = predictor.reader()
    pieces = [read(piece) for piece in np.split(np.array(INPUTS), [1, 2, 9])]
    np.testing.assert_allclose(np.log(np.concatenate(pieces)), expected, atol=1e-9)


def test_blocks_of_tokens_and_words_give_the_whole_softmax():
    predictor = NeuralPredictor(build("kind=lsrc", words=4500))
    tokens = np.random.default_rng(1).integers(4500, size=700).astype(np.int32)
    whole = predictor.reader()(np.concatenate([[0], tokens[:-1]]))[np.arange(700), tokens]
    np.testing.assert_allclose(predictor.log_probabilities(tokens), np.log(whole), atol=1e-9)


# Tables 10.1-10.5 leave out biases. Table 10.4's two-layer LSTM is a misprint for 8.24.
WITHOUT_BIASES = """
    ptb/fnn 6.32 ptb/fofe 6.32 ptb/srnn-fixed 5.16 ptb/wi-srnn 5.16 ptb/wd-srnn 6.16
    ptb/fnn-2 6.48 ptb/fofe-2 6.48 ptb/srnn-fixed-2 5.32 ptb/wi-srnn-2 5.32 ptb/wd-srnn-2 6.32
    ptb/rnn 8.16 ptb/lstm 6.96 ptb/lstm-2 8.24 ptb/lsrc-100 5.81 ptb/lsrc-200 7.00
    ptb/d-lsrc-100 5.97 ptb/d-lsrc-200 7.16 ltcb/fnn 64.84 ltcb/fofe-400 48.48 ltcb/fofe-600 64.84
    ltcb/srnn-fixed 64.48 ltcb/wi-srnn 64.48 ltcb/wd-srnn 80.48 ltcb/rnn 96.36 ltcb/lstm 65.92
    ltcb/lstm-2 68.80 ltcb/lsrc 65.96 ltcb/d-lsrc 66.32"""
# Two are printed a little above the sums of their parts: 67.20 as 67.21, and 50.24 as 50.3.
WITH_BIASES = """
    ptb/nmm-f200x2-3 5.27 ptb/nmm-f200x2-5 5.61 ptb/nmm-l100-f200x2 5.25 ptb/nmm-l100-r100 5.18
    ptb/nmm-r100-f200x2 5.18 ptb/nmm-r100-f200x2-6 5.86 ltcb/nmm-f600x2-4 66.24
    ltcb/nmm-f100x2-7 64.98 ltcb/nmm-r200-f400x4 64.80 ltcb/nmm-r200-f600x2-4 66.40
    ltcb/nmm-l400-r200 65.44 ltcb/nmm-l300-f300x4 65.28 ltcb/nmm-l600-f600x4 67.20
    bnce/fnn 48.8 bnce/rnn 64.6 bnce/relu-rnn 48.8 bnce/lstm 66.0 bnce/relu-lstm 50.24"""
BILLIONS = "obwb/fnn 0.88 obwb/rnn 1.59 obwb/relu-rnn 0.88 obwb/lstm 1.60 obwb/relu-lstm 0.89"
PRINTED = {
    name: (printed, unit, biases)
    for table, unit, biases in (
        (WITHOUT_BIASES, 1e6, False),
        (WITH_BIASES, 1e6, True),
        (BILLIONS, 1e9, True),
    )
    for name, printed in zip(table.split()[::2], table.split()[1::2], strict=True)
}


@pytest.mark.parametrize("name", [name for name in recipe_names() if "/" in name])
def test_recipe_has_the_thesis_s_parameter_count(name):
    printed, unit, biases = PRINTED[name]
    words = {"ptb": 10_000, "obwb": 793_471}.get(name.split("/")[0], 80_000)
    with torch.device("meta"):
        model = LanguageModel(load_recipe(name), np.full(words, 1 / words))
    decimals = len(printed.split(".")[1])
    assert f"{model.count_parameters(biases=biases) / unit:.{decimals}f}" == printed


def test_model_dropout_drops_whole_feed_forward_members_word_by_word():
    model = build("kind=mixture", "model_dropout=0.4", f"members={MIXTURE}")
    (members,) = (layer for layer in model.modules() if isinstance(layer, Members))
    embeddings = torch.randn(51, 40, WIDTH, dtype=torch.float64)
    whole = members(embeddings[1:], Step(embeddings[:1], None, {}))
    dropped = members.train()(embeddings[1:], Step(embeddings[:1], None, {}))

    torch.testing.assert_close(dropped[..., :9], whole[..., :9])
    active = whole[..., 9:].any(dim=-1)
    kept = dropped[..., 9:].any(dim=-1)
    assert kept[active].float().mean() == pytest.approx(0.6, abs=0.04)
    torch.testing.assert_close(dropped[kept][:, 9:], whole[kept][:, 9:])


def test_model_dropout_keeps_a_member_and_the_scale_of_the_whole_mixture():
    members = Members([Stack([]), Stack([])], [0.4, 0.4])
    scales = members(torch.ones(100, 100, 1), None).flatten(0, 1)
    kinds, counts = scales.unique(dim=0, return_counts=True)
    assert kinds.tolist() == [[0, 2], [1, 1], [2, 0]]
    np.testing.assert_allclose(counts / len(scales), [0.24, 0.52, 0.24], atol=0.03)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_dropout_is_even_over_the_units_that_share_a_draw(rate):
    torch.manual_seed(0)
    dropped = drop(torch.ones(40_000, 4), rate)
    np.testing.assert_allclose((dropped == 0).float().mean(dim=0), rate, atol=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
