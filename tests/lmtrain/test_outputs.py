"""The output layers against chapter 11, and the row-wise optimizer against dense ones."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from lmtrain.neural.model import LanguageModel
from lmtrain.neural.optimizer import RowOptimizer
from lmtrain.neural.outputs import LOSSES, inclusion_chances
from lmtrain.neural.schedule import Schedule
from lmtrain.neural.trainer import Trainer
from lmtrain.recipe import load_recipe

SAMPLED = [kind for kind in LOSSES if kind != "softmax"]


def zipf(words):
    weights = 1 / np.arange(1, words + 1)
    return weights / weights.sum()


def layer(kind, words=30, samples=7):
    settings = [f"output.kind={kind}", f"output.samples={samples}", "model.tied=false"]
    recipe = load_recipe(overrides=[*settings, "model.embedding=4", "model.hidden=6"])
    torch.manual_seed(0)
    model = LanguageModel(recipe, zipf(words)).double()
    return LOSSES[kind](model, recipe.output, zipf(words))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["bnce", "adaptive-bnce", "snce"])
def test_nce_gradient_is_that_of_equations_11_9_to_11_12(kind, seed):
    loss, random, B = layer(kind), np.random.default_rng(seed), 12
    tables = loss.model.tables
    targets = random.choice(30, B, p=zipf(30))
    assert len(set(targets)) < B, "repeated targets must accumulate"
    L = 3 * random.normal(size=(B, 6))
    torch.manual_seed(seed)
    noise = [] if kind == "bnce" else loss.draw().tolist()

    V = [*targets, *noise]
    K = len(noise) if kind == "snce" else len(V) - 1
    W, C, N = tables.output.detach().numpy()[V].T, tables.bias.detach().numpy()[V].T, zipf(30)[V]
    output = np.exp(L @ W + C) / np.exp(9)  # 11.7
    Y = output + K * N  # 11.8, 11.13
    G = output / Y  # 11.9
    if kind == "snce":  # 11.6: the other targets are not noise.
        G[:, :B] = 0
    G[range(B), range(B)] = -K * N[:B] / Y.diagonal()
    delta_W, delta_C = np.zeros((30, 6)), np.zeros(30)
    np.add.at(delta_W, V, (L.T @ G).T)  # 11.10
    np.add.at(delta_C, V, G.sum(axis=0))  # 11.11

    hidden = torch.tensor(L, requires_grad=True)
    torch.manual_seed(seed)
    (B * loss(hidden, torch.tensor(targets))).backward()
    np.testing.assert_allclose(tables.output.grad.to_dense(), delta_W, atol=1e-7)
    np.testing.assert_allclose(tables.bias.grad.to_dense()[:, 0], delta_C, atol=1e-7)
    np.testing.assert_allclose(hidden.grad, G @ W.T, atol=1e-7)  # 11.12


def test_sampled_softmax_over_every_word_is_the_softmax():
    hidden, targets = torch.randn(9, 6, dtype=torch.float64), torch.randint(30, (9,))
    sampled = layer("sampled-softmax", samples=500)(hidden, targets)
    torch.testing.assert_close(sampled, layer("softmax")(hidden, targets))


@pytest.mark.parametrize("kind", LOSSES)
def test_every_loss_is_least_at_the_true_distribution(kind):
    """Two contexts, each with its own distribution, which the layer alone must recover."""
    loss, random = (
        layer(kind, words=12, samples=30 if kind == "snce" else 8),
        np.random.default_rng(0),
    )
    tilt = 0.8 * np.minimum(zipf(12), 0.03) * (-1) ** np.arange(12) * (np.arange(12) < 8)
    truth = np.stack([zipf(12) + tilt, zipf(12) - tilt])
    tables, hidden = loss.model.tables, torch.eye(6, dtype=torch.float64)[:2]
    tables.output.data.normal_()
    optimizer = torch.optim.Adam([tables.output], lr=0.1)
    for step in range(1000):
        targets = np.concatenate([random.choice(12, 30, p=row) for row in truth])
        loss(hidden.repeat_interleave(30, dim=0), torch.tensor(targets)).backward()
        tables.output.grad = tables.output.grad.to_dense()
        optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / 1000) ** 3
        optimizer.step()
        loss.model.zero_grad()
    scores = loss.model.scores(hidden).detach().numpy()
    np.testing.assert_allclose(softmax(scores, axis=1), truth, atol=0.015)
    if kind.endswith("nce"):
        np.testing.assert_allclose(np.exp(scores - 9).sum(axis=1), 1, atol=0.08)


@pytest.mark.parametrize("seed", range(10))
def test_inclusion_chances_are_proportional_below_one(seed):
    random = np.random.default_rng(seed)
    weights, samples = random.pareto(0.7, 50) + 1e-3, random.integers(1, 51)
    chances = inclusion_chances(weights, samples)
    assert chances.sum() == pytest.approx(samples)
    np.testing.assert_allclose(chances, np.minimum((chances / weights).max() * weights, 1))


def test_systematic_sample_holds_each_word_with_its_chance():
    loss = layer("sampled-softmax", samples=10)
    draws = torch.stack([loss.draw() for _ in range(3000)])
    assert (draws.diff(dim=1) > 0).all()
    np.testing.assert_allclose(draws.flatten().bincount() / 3000, loss.log_chances.exp(), atol=0.03)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("kind", SAMPLED)
def test_a_sampled_step_touches_only_its_rows(kind, optimizer):
    settings = [f"output.kind={kind}", "output.samples=5", f"training.optimizer={optimizer}"]
    sizes = ["model.embedding=4", "model.hidden=4", "training.streams=2", "training.bptt=3"]
    recipe = load_recipe("ptb/wd-srnn", overrides=settings + sizes)
    trainer = Trainer(recipe, np.full(5000, 1 / 5000), np.arange(5000, dtype=np.int32))
    trainer.step()
    before = [table.clone() for table in trainer.model.tables.parameters()]
    trainer.step()
    for old, new in zip(before, trainer.model.tables.parameters(), strict=True):
        assert 0 < (old != new).any(dim=1).sum() <= 6 + 5
    assert 0 <= trainer.model.tables.context.min() <= trainer.model.tables.context.max() <= 1


def test_waiting_rows_follow_dense_adam_without_momentum():
    settings = load_recipe(overrides=["training.weight_decay=0", "training.table_rate=1"]).training
    torch.manual_seed(0)
    table = torch.randn(20, 1, dtype=torch.float64)
    dense = torch.nn.Parameter(table.clone())
    ours, adam = (
        RowOptimizer(table, settings, decays=True),
        torch.optim.Adam([dense], 0.01, (0.0, 0.999)),
    )
    for step in range(1, 60):
        words, gradient = torch.randperm(20)[:3], torch.randn(3, 1, dtype=torch.float64)
        ours.step(words, gradient, 0.01, step, 0.01 * step)
        dense.grad = torch.zeros_like(table).index_copy_(0, words, gradient)
        adam.step()
    torch.testing.assert_close(table, dense.data, atol=1e-6, rtol=0)


def test_waiting_rows_owe_their_weight_decay():
    settings = load_recipe(
        overrides=["training.weight_decay=0.5", "training.table_rate=1"]
    ).training
    table = torch.ones(4, 2)
    optimizer = RowOptimizer(table, settings, decays=True)
    for step in range(1, 11):
        optimizer.step(torch.tensor([step % 3]), torch.zeros(1, 2), 0.1, step, 0.1 * step)
    optimizer.catch_up(1.0)
    np.testing.assert_allclose(table, np.exp(-0.5), rtol=1e-5)


def test_a_restart_repeats_the_linear_schedule_at_a_fifth_of_the_rate():
    settings = ["training.epochs=2", "training.restart=0.5", "training.learning_rate=1"]
    schedule = Schedule(load_recipe(overrides=settings).training, steps_per_epoch=2)
    assert [schedule.rate(step) for step in range(6)] == [1, 0.75, 0.5, 0.25, 0.2, 0.1]
    assert [schedule.finished(step) for step in (5, 6)] == [False, True]


def test_halving_starts_when_validation_stalls_and_lasts_seven_epochs():
    schedule, rates = Schedule(load_recipe("ptb/lstm").training, steps_per_epoch=1), []
    losses = iter([5.0, 4.8, 4.799, *np.linspace(4.7, 4.0, 20)])
    while not schedule.finished(len(rates)):
        rates.append(schedule.rate(len(rates)))
        schedule.end_epoch(next(losses))
    assert rates == [0.4, 0.4, *(0.4 / 2**n for n in range(8))]
