"""Dynamic evaluation and the neural cache."""

import copy
import shutil

import numpy as np
import pytest
import torch

import lmtrain
from lmtrain.neural import adaptation, dynamic
from lmtrain.neural.adaptation import AdaptationSettings, AdaptivePredictor, NeuralCache
from lmtrain.neural.model import LanguageModel
from lmtrain.neural.predictor import NeuralPredictor
from lmtrain.recipe import load_recipe

WORDS = 12
TOKENS = np.random.default_rng(0).integers(WORDS, size=70).astype(np.int32)


def adaptive(recipe, settings):
    torch.manual_seed(0)
    recipe = load_recipe(recipe, overrides=["model.embedding=8", "model.hidden=8"])
    model = LanguageModel(recipe, np.full(WORDS, 1 / WORDS)).eval()
    return AdaptivePredictor(model, dynamic.gradient_sizes(model, TOKENS), settings)


@pytest.mark.parametrize("recipe", ["default", "ptb/fnn", "ptb/wd-srnn", "ptb/nmm-l100-r100"])
def test_each_prediction_is_a_distribution_made_before_its_word_is_read(recipe):
    predictor = adaptive(recipe, AdaptationSettings(0.003, 10.0, 0.2))
    before = copy.deepcopy(predictor.model.state_dict())
    read = predictor.reader()
    rows = np.concatenate([read(np.array([token])) for token in [0, *TOKENS[:-1]]])
    np.testing.assert_allclose(rows.sum(axis=1), 1, rtol=1e-5)
    expected = np.log(rows[np.arange(len(TOKENS)), TOKENS])
    np.testing.assert_allclose(predictor.log_probabilities(TOKENS), expected, atol=1e-4)
    torch.testing.assert_close(predictor.model.state_dict(), before, rtol=0, atol=0)


def test_with_no_rate_and_no_cache_it_is_the_trained_model():
    predictor = adaptive("default", AdaptationSettings(0.0, 10.0, 0.0))
    expected = NeuralPredictor(predictor.model).log_probabilities(TOKENS)
    np.testing.assert_allclose(predictor.log_probabilities(TOKENS), expected, atol=1e-5)


def test_the_cache_weighs_the_words_after_similar_states(monkeypatch):
    monkeypatch.setattr(adaptation, "CACHE_TOKENS", 25)
    hidden, following = torch.randn(70, 5), torch.from_numpy(TOKENS).long()
    cache = NeuralCache(3.0)
    found = torch.cat(
        [cache.read(*p) for p in zip(hidden.split(9), following.split(9), strict=True)]
    )
    assert found[0].isnan()
    for now in range(1, 70):
        past = slice(max(now - 25, 0), now)
        weights = (3 * torch.cosine_similarity(hidden[past], hidden[now, None])).exp()
        expected = weights[following[past] == following[now]].sum() / weights.sum()
        assert found[now].item() == pytest.approx(expected.item(), abs=1e-5)


def test_a_run_adapts_to_a_new_habit_and_says_so(cli, farm, tmp_path):
    """In the held-out text, the animals live in one place."""
    corpus = shutil.copytree(farm.path, tmp_path / "corpus")
    for split, place in {"valid": "barn", "test": "yard"}.items():
        lines = [f"The {a} in the {place} {verb}.\n" for a, verb in farm.pairs.items()]
        (corpus / f"{split}.txt").write_text("".join(lines) * 10)
    settings = [*farm.tiny, "training.epochs=2", "training.learning_rate=0.03"]
    fixed = lmtrain.train(corpus, tmp_path / "run", overrides=settings).evaluate_held_out()
    first = cli("eval", tmp_path / "run", "--adapt")
    assert first.out.count("(adaptive-neural)") == 2
    assert "choosing" in first.err
    assert cli("eval", tmp_path / "run", "--adapt").out == first.out
    adapted = lmtrain.load(tmp_path / "run", adapt=True).evaluate_held_out()
    assert adapted["test"].perplexity < 0.9 * fixed["test"].perplexity

    lmtrain.add_ngram(corpus, tmp_path / "counted")
    assert "no neural model" in cli("eval", tmp_path / "counted", "--adapt").err
