"""Kneser-Ney against its textbook recursion, ARPA files, the cache, and interpolation."""

import json
from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import lmtrain
from lmtrain.interpolation import Interpolation, fit_weights
from lmtrain.ngram import backoff
from lmtrain.ngram.arpa import read_arpa, write_arpa
from lmtrain.ngram.cache import Cache, caches
from lmtrain.ngram.kneser_ney import estimate
from lmtrain.predictor import preceding
from lmtrain.text.vocabulary import Vocabulary

WORDS = 60
VOCABULARY = Vocabulary(["</s>", "<unk>", *(f"wörd{i}" for i in range(2, WORDS))], np.ones(WORDS))
ARPA = """A comment.

\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-99 <s> -0.5
-0.7 </s>
-1.0 <unk>
-0.4 a -0.3
-0.6 b

\\2-grams:
-0.1\t<s> a
-0.2\ta b
-0.9\t</s> <s>

\\end\\
"""


def text(size, seed):
    weights = 1 / np.arange(1, WORDS + 1) ** 1.5
    tokens = np.random.default_rng(seed).choice(
        np.roll(range(WORDS), 2), size, p=weights / weights.sum()
    )
    return np.append(tokens, 0).astype(np.int32)


def ngrams(tokens, order):
    history = ["<s>"]
    for token in tokens.tolist():
        yield (*history, token)[-order:]
        history = [*history, token] if token else ["<s>"]


def chen_goodman(tokens, order):
    counts = {n: Counter(g for g in ngrams(tokens, n) if len(g) == n) for n in range(1, order + 1)}
    for n in range(1, order):
        starts = {g: count for g, count in counts[n].items() if g[0] == "<s>"}
        counts[n] = Counter(g[1:] for g in counts[n + 1]) + Counter(starts)

    @cache
    def discounts(n):
        t = Counter(counts[n].values())
        if not (t[1] and t[2] and t[3]):
            return [0, 0.5, 1, 1.5]
        Y = t[1] / (t[1] + 2 * t[2])
        D = [0, 1 - 2 * Y * t[2] / t[1], 2 - 3 * Y * t[3] / t[2], 3 - 4 * Y * t[4] / t[3]]
        return D if min(D[1:]) > 0 else [0, 0.5, 1, 1.5]

    def probability(gram):
        if not gram:
            return 1 / WORDS
        level, D = counts[len(gram)], discounts(len(gram))
        siblings = [level[(*gram[:-1], word)] for word in range(WORDS)]
        if not sum(siblings):
            return probability(gram[1:])
        freed = sum(D[min(count, 3)] for count in siblings)
        return (level[gram] - D[min(level[gram], 3)] + freed * probability(gram[1:])) / sum(
            siblings
        )

    return probability


@pytest.mark.parametrize(
    ("order", "size"), [(1, 300), (2, 3000), (3, 3000), (5, 3000), (5, 3), (9, 40)]
)
def test_kneser_ney_matches_the_recursion(order, size, monkeypatch):
    monkeypatch.setattr(backoff, "_BLOCK_TOKENS", 37)
    train, test = text(size, seed=order), text(150, seed=99)
    reference = chen_goodman(train, order)
    expected = [reference(gram) for gram in ngrams(test, order)]
    np.testing.assert_allclose(
        np.exp(estimate(train, WORDS, order).log_probabilities(test)), expected
    )


@pytest.mark.parametrize("seed", range(5))
def test_distributions_sum_to_one_and_agree_with_scores(seed):
    model, test = estimate(text(2000, seed), WORDS, seed + 1), text(200, 99)
    short = [Cache(WORDS, order, 9) for order in (1, 2, 3)]
    mixed = Interpolation([model, *caches(WORDS).values(), *short], np.arange(11, 0, -1) / 66)
    for predictor in (model, mixed):
        read = predictor.reader()
        rows = np.concatenate([read(part) for part in np.split(preceding(test), [1, 2, 50])])
        np.testing.assert_allclose(rows.sum(axis=1), 1)
        np.testing.assert_allclose(
            rows[range(len(test)), test], np.exp(predictor.log_probabilities(test))
        )


def test_cache_counts_only_its_window():
    tokens = np.array([5, 6, 5, 7, 5, 6], dtype=np.int32)
    words = np.exp(Cache(WORDS, 1, 3).log_probabilities(tokens))
    np.testing.assert_allclose(words, [np.nan, 0, 1 / 2, 0, 1 / 3, 0])
    assert np.exp(Cache(WORDS, 2, 5).log_probabilities(tokens))[-1] == 0.5


def test_fitted_weights_are_the_most_likely():
    first, second = np.random.default_rng(0).beta([[2], [1]], [[5], [2]], (2, 5000))
    best = minimize_scalar(lambda w: -np.log(w * first + (1 - w) * second).sum(), bounds=(0, 1)).x
    assert fit_weights([np.log(first), np.log(second)]) == pytest.approx(
        [best, 1 - best], abs=0.005
    )


@pytest.mark.parametrize(("order", "name"), [(1, "lm.arpa"), (2, "lm.arpa"), (4, "lm.arpa.gz")])
def test_arpa_round_trip(tmp_path, order, name):
    model, test = estimate(text(2000, 0), WORDS, order), text(300, 1)
    write_arpa(model, VOCABULARY, tmp_path / name)
    again, vocabulary = read_arpa(tmp_path / name)
    assert vocabulary.words == VOCABULARY.words
    np.testing.assert_allclose(
        again.log_probabilities(test), model.log_probabilities(test), atol=1e-5
    )


def test_a_foreign_arpa_file_backs_off_as_the_format_says(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA, newline="\r\n")
    first, second = lmtrain.load(tmp_path / "lm.arpa").score(["A b", "b a c"])
    assert first.surprisal_bits == pytest.approx((0.1 + 0.2 + 0.7) / np.log10(2))
    tokens_bits = second.surprisal_bits - second.words[-1].spelling_bits
    assert tokens_bits == pytest.approx((0.5 + 0.6 + 0.4 + 0.3 + 1.0 + 0.7) / np.log10(2))


@pytest.mark.parametrize("tags", [["<unk>"], ["<unk>", "<s>", "</s>"]])
def test_tags_in_capitals_are_the_same_tags(farm, tmp_path, tags):
    folder = lmtrain.add_ngram(farm.path, tmp_path / "run", order=3)
    write_arpa(backoff.BackoffModel.load(folder.ngram), folder.vocabulary, tmp_path / "a.arpa")
    contents = (tmp_path / "a.arpa").read_text()
    for tag in tags:
        contents = contents.replace(tag, tag.upper())
    (tmp_path / "b.arpa").write_text(contents)
    lmtrain.add_ngram(farm.path, tmp_path / "read", from_arpa=tmp_path / "b.arpa")
    expected = lmtrain.load(folder.path).evaluate(farm.path / "test.txt")
    assert expected.unknown_rate > 0
    for model in ("b.arpa", "read"):
        result = lmtrain.load(tmp_path / model).evaluate(farm.path / "test.txt")
        assert result.perplexity == pytest.approx(expected.perplexity, rel=1e-5)


def test_of_two_unknown_tags_the_one_that_was_seen_is_used(tmp_path):
    unigrams = "-0.5 </s>\n-99 <s>\n-7 <unk>\n-1 <UNK>\n-0.3 a\n"
    (tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=5\n\\1-grams:\n{unigrams}\\end\\\n")
    (word,) = lmtrain.load(tmp_path / "lm.arpa").score(["b"])[0].words
    assert word.surprisal_bits - word.spelling_bits == pytest.approx(1 / np.log10(2))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("just text", "no \\data\\"),
        (ARPA[:-30], "not one of the 3 2-grams"),
        (ARPA.replace("-0.4 a", "a -0.4"), "line 11"),
        (ARPA.replace("2=3", "2=2"), "\\end\\"),
        (ARPA.replace("\ta b", "\ta z"), "'z'"),
    ],
)
def test_a_broken_arpa_file_is_refused(cli, tmp_path, contents, cause):
    (tmp_path / "lm.arpa").write_text(contents)
    result = cli("generate", tmp_path / "lm.arpa")
    assert result.status == 2
    assert cause in result.err


def test_ngram_command_writes_and_reads_arpa(cli, farm, tmp_path):
    arpa = tmp_path / "lm.arpa"
    made = cli("ngram", farm.path, "--out", tmp_path / "a", "--order", 3, "--arpa", arpa, "--json")
    read = cli("ngram", farm.path, "--out", tmp_path / "b", "--from-arpa", arpa, "--json")
    alone = cli("eval", arpa, farm.path / "test.txt", "--json")
    expected = pytest.approx(json.loads(made.out)["test"]["perplexity"], rel=1e-5)
    assert json.loads(read.out)["test"]["perplexity"] == expected
    assert json.loads(alone.out)["perplexity"] == expected

    assert "never overwritten" in cli("ngram", tmp_path / "a", "--arpa", arpa).err
    assert "already" in cli("ngram", tmp_path / "a", "--order", 2).err
    (tmp_path / "other.arpa").write_text(ARPA)
    other = cli("ngram", farm.path, "--out", tmp_path / "c", "--from-arpa", tmp_path / "other.arpa")
    assert "cannot be interpolated" in other.err
    assert not (tmp_path / "c").exists()


def test_interpolation_is_no_worse_than_its_parts_on_validation_text(trained, farm):
    neural, mixed = (lmtrain.load(trained, ngram=ngram) for ngram in (False, True))
    counted = backoff.BackoffModel.load(neural.folder.ngram)
    tokens = neural.encode(farm.path / "valid.txt")
    parts = [model.log_probabilities(tokens).mean() for model in (neural.predictor, counted)]
    assert mixed.name == "neural+ngram"
    assert mixed.predictor.log_probabilities(tokens).mean() > max(parts) - 2 / len(tokens)


def test_ptb_five_gram_has_the_published_perplexity(shared_text, tmp_path):
    lmtrain.add_ngram(shared_text / "ptb", tmp_path / "run")
    run = lmtrain.load(tmp_path / "run")
    result = run.evaluate(shared_text / "ptb" / "ptb.test.txt.gz")
    assert (round(result.perplexity, 1), result.tokens, len(run.vocabulary)) == (
        141.2,
        82_430,
        10_000,
    )
    (sentence,) = run.score(["Mr. Smith didn't sell 5% of 1,200 U.S. shares, he said."])
    tokens = " ".join(token for word in sentence.words for token in word.tokens)
    assert tokens == "mr. smith did n't sell N N of N u.s. shares he said"
