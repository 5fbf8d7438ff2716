"""Any word has a probability: spelled after `<unk>`, or made of subwords."""

import math
import textwrap
from itertools import islice, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lmtrain
from lmtrain.ngram.spelling import Spelling, number_bits
from lmtrain.recipe import load_recipe
from lmtrain.text.habits import infer_tokenizer
from lmtrain.text.subwords import Subwords

NOUNS, VERBS = ["小猫", "老师", "学生", "朋友", "医生", "孩子"], ["喜欢", "看见", "帮助", "寻找"]


def chinese(count, seed):
    """Each line holds 4 × log2(6) + 2 × log2(4) bits."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        nouns, verbs = random.choice(NOUNS, 4), random.choice(VERBS, 2)
        yield "{0}的{1}{4}{2}并且{5}{3}。".format(*nouns, *verbs)


@pytest.fixture(scope="module")
def subword_run(farm, tmp_path_factory):
    out = tmp_path_factory.mktemp("subwords") / "run"
    return lmtrain.load(lmtrain.add_ngram(farm.path, out, overrides=["text.units=subwords"]).path)


def test_the_spellings_of_unknown_words_sum_to_one():
    """Short strings of the commonest bytes hold nearly all of it."""
    strings = ["".join(each) for n in range(1, 15) for each in product("ab", repeat=n)]
    known = strings[:6]
    spelling = Spelling.estimate(strings[:30] * 50, known)
    assert spelling.known_mass > 0.15
    assert 0.99 < (2 ** -spelling.bits(strings[6:])).sum() <= 1


def test_the_spellings_of_masked_numbers_sum_to_one():
    assert sum(15**n * 2 ** -number_bits("0" * n) for n in range(1, 250)) == pytest.approx(1)


def test_gibberish_costs_more_than_a_sentence(trained):
    sentences = ["The cat in the barn purrs, says Zed123456789.", "The cat in the barn purrs, says"]
    sentences[1] += " Qxwvkjqqqxwv."
    likely, gibberish = lmtrain.load(trained).score(sentences)
    assert likely.words[-1].unknown
    # Nine random digits hold 30 bits, which only the words seen once can have taught.
    assert 25 < likely.words[-1].spelling_bits < 45
    assert gibberish.surprisal_bits > likely.surprisal_bits + 60


def test_a_masked_number_and_a_symbol_are_not_free(tmp_path):
    (tmp_path / "all.txt").write_text("it costs $ N\nit costs <unk>\n" * 40)
    run = lmtrain.load(lmtrain.add_ngram(tmp_path / "all.txt", tmp_path / "run").path)
    words = ["N", "7", "7,000", "<unk>", "\u2603"]
    mask, short, long, tag, symbol = run.score([f"it costs $ {word}" for word in words])
    assert short.surprisal_bits == pytest.approx(mask.surprisal_bits + math.log2(15) + 4)
    assert long.surprisal_bits == pytest.approx(short.surprisal_bits + 16)
    assert symbol.surprisal_bits > tag.surprisal_bits + 20


@pytest.mark.parametrize("units", ["words", "subwords"])
def test_a_run_s_own_held_out_text_scores_as_its_file_does(farm, tmp_path, units):
    lines = (farm.path / "train.txt").read_text().splitlines(keepends=True)
    (tmp_path / "all.txt").write_text("".join(lines))
    for name, corpus in {"cut": tmp_path / "all.txt", "given": farm.path}.items():
        folder = lmtrain.add_ngram(corpus, tmp_path / name, overrides=[f"text.units={units}"])
        run, text = lmtrain.load(folder.path), farm.path / "test.txt"
        if name == "cut":
            text = tmp_path / "end.txt"
            text.write_text("".join(lines[-np.count_nonzero(folder.tokens("test") == 0) :]))
        own, expected = run.evaluate_held_out()["test"], run.evaluate(text)
        assert own.perplexity == expected.perplexity
        assert own.bits_per_byte == pytest.approx(expected.bits_per_byte)
        counts = np.bincount(folder.tokens("train"), minlength=len(run.vocabulary))
        np.testing.assert_array_equal(run.vocabulary.counts, counts)


def test_bits_per_byte_compare_where_perplexities_do_not(farm, tmp_path, subword_run):
    full, small = (
        lmtrain.load(
            lmtrain.add_ngram(
                farm.path, tmp_path / size, overrides=[f"text.vocabulary={size}"]
            ).path
        ).evaluate(farm.path / "test.txt")
        for size in ("100", "5")
    )
    assert small.perplexity < full.perplexity
    assert small.bits_per_byte > 2 * full.bits_per_byte
    pieces = subword_run.evaluate(farm.path / "test.txt")
    assert pieces.unknown_rate == 0
    assert pieces.bits_per_byte == pytest.approx(full.bits_per_byte, rel=0.2)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(word=st.text(st.characters(categories="LMNPS", exclude_characters="\u2581"), min_size=1))
def test_subwords_spell_any_word(subword_run, word):
    subwords = subword_run.encoder.subwords
    assert subwords.decode(subwords.encode(word)) == word


def test_subwords_give_a_row_for_each_word(subword_run):
    (score,) = subword_run.score(["The gnu in the barn, \u2603"])
    assert [word.word for word in score.words] == ["The", "gnu", "in", "the", "barn,", "\u2603"]
    assert "".join(score.words[1].tokens) == "\u2581gnu"
    assert score.words[4].tokens == ("\u2581barn", "\u2581,")
    assert not any(word.unknown for word in score.words)
    assert score.words[-1].log_frequency is None
    line = next(subword_run.generate("The cat", temperature=0, max_words=2))
    assert line == "the cat in the"


def test_too_few_subwords_are_refused():
    with pytest.raises(lmtrain.LmtrainError, match="Raise text"):
        Subwords.learn({"word": 3}, 100, unspaced=False)


def test_text_without_spaces_is_learned_as_well_as_it_can_be(farm, tmp_path):
    (tmp_path / "all.txt").write_text("\n".join(chinese(1000, 0)), encoding="utf-8")
    training = ["training.epochs=3", "training.learning_rate=0.03", "training.dropout=0"]
    run = lmtrain.train(tmp_path / "all.txt", tmp_path / "run", overrides=[*farm.tiny, *training])
    line = next(chinese(1, 1))
    entropy = (4 * math.log2(6) + 2 * math.log2(4)) / (len(line.encode()) + 1)
    result = run.evaluate_held_out()["test"]
    assert result.unknown_rate == 0
    assert 0.98 * entropy < result.bits_per_byte < 1.5 * entropy

    whole, marked = run.score([line, f"{line[:2]} {line[2:3]} {line[3:]}"])
    assert len(marked.words) == 3
    assert marked.surprisal_bits == pytest.approx(whole.surprisal_bits)
    assert all(" " not in each for each in islice(run.generate(seed=0, top_k=4), 5))


def test_unspaced_text_is_found_among_latin_words_and_marked_words_stay_words():
    text = load_recipe().text
    lines = list(chinese(50, 0))
    assert infer_tokenizer([f"{line} {'apt-get install ' * 5}" for line in lines], text).unspaced
    assert not infer_tokenizer([" ".join(textwrap.wrap(line, 2)) for line in lines], text).unspaced


@pytest.mark.parametrize("letters", ["abcdefgh", "กขคงจฉชซ"])
def test_subwords_are_chosen_where_words_do_not_repeat(tmp_path, letters):
    random = np.random.default_rng(0)
    stems = ["".join(random.choice(list(letters), 4)) for _ in range(8)]
    lines = ["".join(random.choice(stems, 6)) for _ in range(500)]
    (tmp_path / "all.txt").write_text("\n".join(lines), encoding="utf-8")
    run = lmtrain.load(lmtrain.add_ngram(tmp_path / "all.txt", tmp_path / "run").path)
    result, entropy = run.evaluate_held_out()["test"], 18 / (len(lines[0].encode()) + 1)
    assert result.unknown_rate == 0
    assert entropy < result.bits_per_byte < 1.8 * entropy
