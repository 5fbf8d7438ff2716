"""Several sentences on a line, for a model that was trained on one a line."""

import pytest

import lmtrain
from lmtrain.ngram.arpa import write_arpa
from lmtrain.recipe import load_recipe
from lmtrain.text.habits import infer_tokenizer
from lmtrain.text.sentences import sentence_starts
from lmtrain.text.tokenizer import Tokenizer

PAIR = ["The cat in the barn purrs.", "The owl in the yard hoots."]


@pytest.mark.parametrize(
    "marked",
    [
        "It fell. | It rose! | Did it? | Yes.",
        "it fell. | it rose.",
        "it fell . | it rose .",
        'He said "Go." | "Why?" she asked. | (Nobody knew.) | 12 left.',
        "Mr. Lee met Dr. J. K. Smith of the U.S. Army on Jan. 5 at 3 p.m. in room No. 4.",
        "He left the U.S. | The rest stayed, e.g. The Times.",
        "He said no. | Then it was 3.5. | Well... Maybe.",
        "वह गया। | वह आया।",
    ],
)
def test_where_sentences_start(marked):
    words = marked.replace("| ", "").split()
    for start in sentence_starts(words, lambda _: False):
        words[start] = f"| {words[start]}"
    assert " ".join(words) == marked


def test_a_corpus_teaches_its_abbreviations():
    lines = ["Das ist bzw. Hr. Kim, ja.", "Er kam, ja. Sie ging."] * 3 + ["Er kam, ja."] * 30
    tokenizer = infer_tokenizer(lines, load_recipe().text)
    assert tokenizer.abbreviations == ("bzw.", "hr.")
    assert " ".join(tokenizer.training_tokens(["Hr.", "Lee", "kam.", "Ja."])) == (
        "hr . lee kam . </s> ja ."
    )


def test_sentences_without_spaces_are_ended_too():
    tokens = Tokenizer(unspaced=True, sentence_lines=True).training_tokens(
        ["「好。」他走。", "来。"]
    )
    assert "".join(tokens) == "「好。」</s>他走。</s>来。"


def models(farm, tmp_path, respell):
    """A run and an ARPA file of the farm's text, respelled."""
    (tmp_path / "all.txt").write_text(respell((farm.path / "train.txt").read_text()))
    run = lmtrain.load(lmtrain.add_ngram(tmp_path / "all.txt", tmp_path / "run", order=3).path)
    write_arpa(run.predictor, run.vocabulary, tmp_path / "lm.arpa")
    return run, lmtrain.load(tmp_path / "lm.arpa")


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text,
        lambda text: text.replace(".", " .").replace(",", " ,"),
        lambda text: text.replace(".", "").replace(",", "").lower(),
        lambda text: text.replace(".", "").replace(",", "").upper(),
    ],
)
def test_two_sentences_on_a_line_score_as_two_lines_do(farm, tmp_path, respell):
    (tmp_path / "one.txt").write_text(" ".join(PAIR))
    (tmp_path / "two.txt").write_text("\n".join(PAIR))
    for run in models(farm, tmp_path, respell):
        (joined,), apart = run.score([" ".join(PAIR)]), run.score(PAIR, carry=True)
        assert joined.words == apart[0].words + apart[1].words
        assert joined.words[6].surprisal_bits < 0.1
        assert joined.end_bits == pytest.approx(apart[0].end_bits + apart[1].end_bits)
        assert run.context().score_parts(PAIR) == apart
        assert run.evaluate(tmp_path / "one.txt") == run.evaluate(tmp_path / "two.txt")


def test_a_model_of_paragraphs_reads_on_across_sentences(farm, tmp_path):
    def paragraphs(text):
        lines = text.splitlines()
        return "\n".join(" ".join(lines[start : start + 8]) for start in range(0, len(lines), 8))

    (tmp_path / "one.txt").write_text(" ".join(PAIR))
    for run in models(farm, tmp_path, paragraphs):
        assert run.evaluate(tmp_path / "one.txt").tokens == 15


def test_eval_keeps_the_lines_of_tokenized_text(farm, tmp_path):
    (tmp_path / "one.txt").write_text("The cat purrs . The calif. gnu hoots .\nthe calif. gnu .")
    for run in models(farm, tmp_path, lambda text: text.replace(".", " .").replace(",", " ,")):
        assert run.evaluate(tmp_path / "one.txt").tokens == 17
