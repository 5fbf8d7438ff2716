"""Surprisal, from Python and from the command line, and generation."""

import csv
import io
from itertools import islice

import numpy as np
import pytest

import lmtrain

SENTENCES = ["The cat in the barn purrs.", "The OWL in the shed hoots, says Kim.", "A dog"]


def rows(result):
    assert result.status == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


@pytest.mark.parametrize("options", ["", "ngram", "ngram cache", "adapt", "adapt ngram cache"])
def test_carried_surprisal_adds_up_to_what_eval_prints(trained, farm, options):
    run = lmtrain.load(trained, **dict.fromkeys(options.split(), True))
    text = farm.path / "test.txt"
    scores, result = run.score(text.read_text().splitlines(), carry=True), run.evaluate(text)
    bits = sum(score.surprisal_bits for score in scores)
    assert bits / len(text.read_text()) == pytest.approx(result.bits_per_byte, rel=1e-5)
    bits -= sum(word.spelling_bits for score in scores for word in score.words)
    assert 2 ** (bits / result.tokens) == pytest.approx(result.perplexity, rel=1e-5)


def test_order_does_not_matter_unless_context_is_carried(trained):
    run = lmtrain.load(trained, ngram=True, cache=True)
    assert run.score(SENTENCES) == run.score(SENTENCES[::-1])[::-1]
    assert run.score(SENTENCES, carry=True)[1] != run.score(SENTENCES)[1]


def test_surprisals_are_normalized_and_entropy_is_their_mean(trained):
    run = lmtrain.load(trained)
    scores = run.score(
        ["The cat in the", *(f"The cat in the {w}" for w in run.vocabulary.words[1:])]
    )
    bits = np.array([scores[0].end_bits, *(score.words[-1].surprisal_bits for score in scores[1:])])
    assert (2**-bits).sum() == pytest.approx(1, abs=1e-5)
    assert (bits * 2**-bits).sum() == pytest.approx(scores[1].words[-1].entropy_bits, abs=1e-4)
    assert scores[1].words[-1].entropy_bits == pytest.approx(np.log2(6), abs=0.4)


def test_a_row_for_each_word_as_written(cli, trained, farm, tmp_path):
    (tmp_path / "items.txt").write_text("\n\n".join(SENTENCES))
    table = [
        row for row in rows(cli("score", trained, tmp_path / "items.txt")) if row["line"] == "3"
    ]
    assert [row["word"] for row in table] == SENTENCES[1].split()
    assert [row["tokens"] for row in table][1::4] == ["owl", "hoots ,"]
    assert [row["word"] for row in table if row["unknown"] == "1"] == ["shed", "Kim."]
    assert table[4]["log_frequency"] == ""
    text = (farm.path / "train.txt").read_text()
    per_million = 1e6 * text.count("owl") / (len(text.split()) + sum(map(text.count, ",.\n")))
    assert float(table[1]["log_frequency"]) == pytest.approx(np.log10(per_million), abs=1e-4)


def test_totals_rerank_and_keep_every_column(cli, trained, tmp_path):
    (tmp_path / "best.csv").write_text(
        "id,words,text,note\n007,x,The cow in the yard barks.,=1+1\n"
        "007,y,The cow in the yard moos.,-2.5\n"
    )
    wrong, right = rows(cli("score", trained, tmp_path / "best.csv", "--totals"))
    assert float(right["surprisal_bits"]) < float(wrong["surprisal_bits"]) - 2
    assert [wrong[name] for name in ("id", "words", "lm_words", "note")] == [
        "007",
        "x",
        "6",
        "'=1+1",
    ]
    assert right["note"] == "-2.5"


def test_grouped_rows_score_as_their_sentence_does(cli, trained, tmp_path):
    cells = [(n, word) for n, sentence in enumerate(SENTENCES) for word in sentence.split()]
    (tmp_path / "words.tsv").write_text("item\tword\n" + "".join(f"{n}\t{w}\n" for n, w in cells))
    command = "score", trained, tmp_path / "words.tsv", "--column", "word"
    expected = [w.surprisal_bits for s in lmtrain.load(trained).score(SENTENCES) for w in s.words]
    grouped = rows(cli(*command, "--group", "item"))
    assert [float(row["surprisal_bits"]) for row in grouped] == pytest.approx(expected, abs=1e-4)
    assert "--group" in cli(*command).err


@pytest.mark.parametrize(
    "saved",
    [
        '\ufeffid,text\r\n1,"The cat, says Kim."\r\n',
        "id;Text\n1;The cat, says Kim.\n;\n",
        'Experiment 1\n\nid, text,\n\n1, "The  cat,\nsays Kim. "\n',
        "sep=;\nid;sentence;;\n1;The cat, says Kim.;;",
        "id\ttext\n1\tThe\u00a0cat, says Kim.\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(cli, trained, tmp_path, saved):
    (tmp_path / "clean.csv").write_text('id,text\n1,"The cat, says Kim."\n')
    (tmp_path / "saved.csv").write_bytes(saved.encode())
    clean = rows(cli("score", trained, tmp_path / "clean.csv"))
    assert len(clean) == 4
    assert rows(cli("score", trained, tmp_path / "saved.csv")) == clean


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("id,stimulus\n1,A cat\n", "--column"),
        ("id,text\n1,A cat, a dog\n", "line 2"),
        ('id,text\n1,"A cat\n2,A dog\n', "double quotes"),
        ('id,text\n1,"the\n1,cat\n1,purrs"\n', "line 2: a quote there joins"),
        ('text\n"the\ncat\npurrs"\n', "line 2: a quote there joins"),
        ("text,sentence\nA cat,A dog\n", "2 columns"),
        ("id,text\n", "no text"),
        ("id,kind,stimulus\n1,text,A cat\n2,text,A dog\n", "--column"),
    ],
)
def test_an_ambiguous_table_is_refused(cli, trained, tmp_path, contents, cause):
    (tmp_path / "items.csv").write_text(contents)
    result = cli("score", trained, tmp_path / "items.csv")
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


@pytest.mark.parametrize(
    "words",
    [['"the', "cat", 'purrs"'], ['"the', "cat", "purrs"], ['"Hush,"', '"the" cat', '"', "purrs"]],
)
@pytest.mark.parametrize("layout", ["{n}\t{word}\n", "{word}\t{n}\n", "{word}\n"])
def test_quotes_in_a_tsv_that_does_not_quote_are_text(cli, trained, tmp_path, words, layout):
    lines = [layout.format(n="item", word="text"), *(layout.format(n=1, word=w) for w in words)]
    (tmp_path / "words.tsv").write_text("".join(lines))
    table = rows(cli("score", trained, tmp_path / "words.tsv", "--totals"))
    assert [row["text"] for row in table] == words


def test_a_tsv_that_a_spreadsheet_quoted_is_unquoted(cli, trained, tmp_path):
    cells = ['"the', "cat\npurrs", 'hums"']
    with (tmp_path / "words.tsv").open("w", newline="") as file:
        csv.writer(file, "excel-tab").writerows([["item", "text"], *enumerate(cells)])
    table = rows(cli("score", trained, tmp_path / "words.tsv", "--totals"))
    assert [row["text"] for row in table] == cells


def test_a_table_under_another_name_has_no_ids_scored(cli, trained, tmp_path):
    for delimiter in "\t,":
        (tmp_path / "a.txt").write_text(f"id{delimiter}text\n7{delimiter}The cat\n")
        table = rows(cli("score", trained, tmp_path / "a.txt"))
        assert [(row["id"], row["word"]) for row in table] == [("7", "The"), ("7", "cat")]
    (tmp_path / "a.txt").write_text("7\tThe cat\n8\tThe dog\n")
    assert "header row" in cli("score", trained, tmp_path / "a.txt").err


@pytest.mark.parametrize(
    "ids",
    [
        ["1,a", "1,a", "1,b", "1,b", "2,b", "2,b"],
        ["1,a", "1 ,a\u00a0", "1,b", " 1,b\u200b", "2,b", "2,b "],
        ["1,a", ",", ",b", ",", "2,", " ,"],
    ],
)
def test_items_are_told_apart_by_every_group_column(cli, trained, tmp_path, ids):
    parts = ["The cat in", "the barn purrs."] * 3
    lines = [f"{key},{part}\n" for key, part in zip(ids, parts, strict=True)]
    (tmp_path / "a.csv").write_text("".join(["item,cond,text\n", *lines]), encoding="utf-8")
    table = rows(cli("score", trained, tmp_path / "a.csv", "--group", "item", "--group", "cond"))
    expected = [word.surprisal_bits for word in lmtrain.load(trained).score(SENTENCES)[0].words]
    assert [float(row["surprisal_bits"]) for row in table] == pytest.approx(expected * 3, abs=1e-4)


def test_an_option_that_takes_one_value_refuses_two(cli, trained):
    result = cli("score", trained, "a.csv", "--column", "word", "--column", "region")
    assert (result.status, "--column is given 2 times" in result.err) == (2, True)


def test_generation_follows_the_model(cli, trained):
    greedy = cli("generate", trained, "--prompt", "The Bee", "--temperature", 0, "--lines", 1).out
    assert greedy.startswith("the bee in the ")
    assert greedy.endswith(" hums .\n")
    run = lmtrain.load(trained)
    lines = list(islice(run.generate(seed=1), 30))
    assert lines == list(islice(run.generate(seed=1), 30))
    assert len(set(lines)) > 10
    assert "<unk>" not in " ".join(lines)
    assert len(next(run.generate(max_words=3, top_k=1)).split()) == 3
