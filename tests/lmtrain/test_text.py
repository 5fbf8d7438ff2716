"""Corpora as users have them, and tokenization."""

import gzip
import textwrap
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lmtrain
from lmtrain.folder import RunFolder
from lmtrain.recipe import load_recipe
from lmtrain.text.corpus import find_splits
from lmtrain.text.habits import infer_tokenizer
from lmtrain.text.tokenizer import Tokenizer
from lmtrain.text.vocabulary import Vocabulary

TREEBANK = "mr. smith 's firm did n't pay $ N for the long-term <unk> no. no no no he said"
WIKITEXT = "Smith 's firm didn 't pay 1 @,@ 200 for the long @-@ term <unk> , \" he said ."
SENTENCE = (
    "Mr. Smith\u2019s firm didn't pay $1,200 \u2014 \u201cfor the long-term,\u201d he said no."
)


def spell(corpus, sentence):
    counts = Counter(corpus.split())
    vocabulary = Vocabulary(["</s>", *counts], [1, *counts.values()])
    tokenizer = infer_tokenizer([corpus], load_recipe().text)
    return "|".join(" ".join(tokens) for tokens in tokenizer.split(sentence.split(), vocabulary))


def make(corpus, out, *overrides):
    return RunFolder.create(out, corpus, load_recipe(overrides=overrides))


def decoded(folder, split):
    return [folder.vocabulary.words[token] for token in folder.tokens(split)]


@pytest.mark.parametrize(
    ("corpus", "expected"),
    [
        (TREEBANK, "mr.|smith 's|firm|did n't|pay|$ N||for|the|long-term|he|said|no"),
        (
            WIKITEXT,
            "Mr .|Smith 's|firm|didn 't|pay|$ 1 @,@ 200|\u2014|"
            '" for|the|long @-@ term , "|he|said|no .',
        ),
        (
            "the firm didn't pay for the long term",
            "mr|smith's|firm|didn't|pay|$ 1,200||for|the|long term|he|said|no",
        ),
        (
            "He said no. Then he said it, and no more.",
            "mr .|smith's|firm|didn't|pay|$ 1,200|\u2014|\" for|the|long-term , \"|he|said|no .",
        ),
    ],
)
def test_an_ordinary_sentence_is_spelled_as_the_corpus_is(corpus, expected):
    assert spell(corpus, SENTENCE) == expected


@pytest.mark.parametrize("corpus", [TREEBANK, WIKITEXT])
def test_tokenized_text_is_left_alone(corpus):
    assert spell(corpus, corpus) == corpus.replace(" ", "|")


def test_prose_in_which_no_word_repeats_is_still_prose():
    assert not infer_tokenizer(["Birds sing.", "Rivers run, slowly."], load_recipe().text).tokenized


def test_accents_and_marks_stay_in_their_words():
    words = ["Café,", unicodedata.normalize("NFD", "Café,"), "हिन्दी।"]
    assert Tokenizer().training_tokens(words) == ["café", ",", "café", ",", "हिन्दी", "।"]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text(alphabet="abZé1 .,'-\"$(?", max_size=30))
def test_prose_loses_nothing_but_case_and_spaces(line):
    assert "".join(Tokenizer().training_tokens(line.split())) == "".join(line.lower().split())


@pytest.mark.parametrize("one_line", [False, True])
def test_a_single_file_is_split_without_loss_or_leak(tmp_path, one_line):
    lines = [f"line {n} of part{n // 10}" for n in range(200)]
    lines = [" ".join(lines)] if one_line else lines
    (tmp_path / "all.txt").write_text("\n".join(lines))
    folder = make(tmp_path / "all.txt", tmp_path / "run")
    train, valid, test = (decoded(folder, split) for split in ("train", "valid", "test"))

    known = {word for word, count in Counter(train).items() if count > 1} | {"</s>"}
    words = [word for line in lines for word in (*line.split(), "</s>")]
    assert train + valid + test == [word if word in known else "<unk>" for word in words]
    assert "part19" not in folder.vocabulary
    assert 0.04 < len(valid) / len(words) < 0.06
    assert one_line or train[-1] == valid[-1] == "</s>"
    assert isinstance(folder.tokens("train"), np.memmap)
    written = [word for word in words[-len(test) :] if word != "</s>"]
    assert folder.text("test").bytes == len(" ".join(written)) + 1


SAVED = {
    "train.txt.gz": lambda text: gzip.compress(text.encode()),
    "TRAIN.TXT": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "my_train.txt": lambda text: text.replace("\n", " \n\n").replace(" ", "\u00a0 ").encode(),
    "wiki.train.tokens": lambda text: text.replace("\n", " </s>\r").encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_corpus_reads_the_same_however_it_was_saved(farm, tmp_path, name):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / name).write_bytes(SAVED[name]((farm.path / "train.txt").read_text()))
    (tmp_path / "corpus" / "dev.txt").write_bytes((farm.path / "valid.txt").read_bytes())
    clean, saved = make(farm.path, tmp_path / "a"), make(tmp_path / "corpus", tmp_path / "b")
    assert decoded(saved, "train") == decoded(clean, "train")
    assert saved.held_out() == ["valid"]


def test_wrapped_prose_is_read_by_the_paragraph(farm, tmp_path):
    lines = (farm.path / "train.txt").read_text().splitlines()
    paragraphs = [" ".join(lines[start : start + 10]) for start in range(0, len(lines), 10)]
    (tmp_path / "a.txt").write_text("\n".join(paragraphs))
    (tmp_path / "b.txt").write_text("\n\n".join(textwrap.fill(each) for each in paragraphs))
    first, second = (make(tmp_path / f"{name}.txt", tmp_path / name) for name in "ab")
    assert decoded(first, "train") == decoded(second, "train")


def test_the_vocabulary_keeps_the_most_frequent_words(farm, tmp_path):
    folder = make(farm.path, tmp_path / "run", "text.vocabulary=5")
    assert folder.vocabulary.words == ["</s>", "<unk>", "the", "in", "."]
    np.testing.assert_array_equal(folder.vocabulary.counts, np.bincount(folder.tokens("train")))


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.txt", b"", "is empty"),
        ("a.txt", b" \n\n", "is empty"),
        ("a.txt", b"too few words", "only 4 tokens"),
        ("a.txt", "café au lait".encode("latin-1"), "not UTF-8"),
        ("a.txt", "some text".encode("utf-16"), "not UTF-8"),
        ("a.txt", "some text".encode("utf-16-le"), "not UTF-8"),
        ("a.txt.gz", gzip.compress(b"some text " * 99)[:-9], "gzip"),
        ("a.csv", b"id,text\n1,some text", "a table"),
    ],
)
def test_a_bad_corpus_is_refused_and_leaves_nothing(cli, tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    result = cli("train", tmp_path / name, "--out", tmp_path / "run")
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert [path.name for path in tmp_path.iterdir()] == [name]


def spelled(run, sentence):
    return " ".join(token for word in run.score([sentence])[0].words for token in word.tokens)


def counted(tmp_path, lines, name="run"):
    (tmp_path / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")
    return lmtrain.load(lmtrain.add_ngram(tmp_path / f"{name}.txt", tmp_path / name, order=3).path)


def test_a_corpus_in_capitals_scores_as_it_does_in_lower_case(tmp_path):
    lines = ["he didn't see the <unk>", "she said it's the letter n", "he said it"] * 200
    lines = [line.replace("letter n", "letter m") for line in lines[1:]] + lines[:2]
    lower = counted(tmp_path, lines[::-1], "lower")
    upper = counted(tmp_path, [line.upper() for line in lines[::-1]], "upper")
    sentence = "He didn\u2019t see it. She said it's the letter N."
    assert spelled(upper, sentence) == "HE DIDN'T SEE IT SHE SAID IT'S THE LETTER N"
    assert upper.score([sentence])[0].surprisal_bits == lower.score([sentence])[0].surprisal_bits
    assert upper.vocabulary.count("<unk>") > 100
    assert spelled(upper, "he said 12") == "HE SAID 12"  # Its word N masks no numbers.


@pytest.mark.parametrize("corpus_form", ["NFC", "NFD"])
@pytest.mark.parametrize("text_form", ["NFC", "NFD"])
def test_accents_and_quotes_are_found_in_any_form(tmp_path, corpus_form, text_form):
    line = "le caf\u00e9 d\u2019\u00e9t\u00e9 est l\u00e0 ."
    run = counted(tmp_path, [unicodedata.normalize(corpus_form, line)] * 40)
    (score,) = run.score([unicodedata.normalize(text_form, "Le Café d'été est là.")])
    assert score.surprisal_bits == pytest.approx(run.score([line])[0].surprisal_bits)
    assert score.surprisal_bits < 1


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["train_dev.txt"], ["train"]),
        (["train_dev.txt", "test.txt"], ["train", "test"]),
        (["train.txt", "train_dev.txt"], ["train", "valid"]),
        (["train.txt", "dev_test.txt"], ["train", "valid"]),
        (["train.txt", "dev.txt", "dev_test.txt"], ["train", "valid", "test"]),
        (["test_set.train.txt", "test_set.test.txt"], ["train", "test"]),
    ],
)
def test_no_file_serves_twice(tmp_path, names, expected):
    for name in names:
        (tmp_path / name).touch()
    splits = find_splits(tmp_path)
    assert splits == {split: tmp_path / name for split, name in zip(expected, names, strict=True)}


def test_held_out_text_that_is_trained_on_is_named(cli, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    lines = [f"this line of the corpus is long enough to tell , number {n}\n" for n in range(50)]
    (corpus / "train_dev.txt").write_text("".join(lines))
    (corpus / "dev.txt").write_text("".join(lines[-5:]))
    assert "also holds the text of dev.txt" in cli("ngram", corpus, "--out", tmp_path / "a").err
    (corpus / "train_dev.txt").rename(corpus / "train.txt")
    with pytest.warns(UserWarning, match="in the training text too"):
        make(corpus, tmp_path / "a")


def test_wikitext_has_its_published_counts(shared_text, tmp_path):
    folder = make(shared_text / "wikitext-2", tmp_path / "run")
    counts = [len(folder.tokens(split)) for split in ("train", "valid", "test")]
    assert (len(folder.vocabulary), counts) == (33_278, [2_088_628, 217_646, 245_569])
