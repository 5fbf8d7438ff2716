"""A run's folder: edited, damaged or interrupted, in today's format and in format 1.

The runs in `format-1` were written by lmtrain 0.2.0 from the corpora beside them, with `SETTINGS`.
`expected.json` holds what that version printed.
"""

import json
import shutil
import subprocess
import sys
import time
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import lmtrain

FORMAT_1 = Path(__file__).with_name("format-1")
SETTINGS = [
    "model.embedding=6",
    "model.hidden=6",
    "training.epochs=2",
    "training.checkpoint_steps=20",
]


@pytest.fixture
def old(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "old")
    return folder, json.loads((folder / "expected.json").read_text())


@pytest.fixture(params=["format 1", "format 2"])
def run_and_corpus(request, old, tmp_path):
    folder, _ = old
    if request.param == "format 1":
        return folder / "finished", folder / "corpus"
    lmtrain.train(folder / "corpus", tmp_path / "new", overrides=SETTINGS)
    return tmp_path / "new", folder / "corpus"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.stat().st_size}


def test_a_run_of_format_1_keeps_its_perplexities_and_its_files(cli, old):
    folder, expected = old
    before = contents(folder / "finished")
    for options in ("", "--ngram", "--ngram --cache"):
        printed = json.loads(cli("eval", folder / "finished", "--json", *options.split()).out)
        assert printed["test"]["perplexity"] == pytest.approx(expected[options], rel=1e-5)
    assert cli("compare", folder / "finished").status == 0
    assert contents(folder / "finished") == before


def test_a_run_of_format_1_is_repaired(old):
    folder, _ = old
    run = lmtrain.load(folder / "finished")
    sentence = "The cat in the barn purrs."
    real, gibberish, twice = run.score([sentence, "zxq vvk blorf", f"{sentence} {sentence}"])
    assert gibberish.surprisal_bits > real.surprisal_bits + 50
    carried = run.score([sentence] * 2, carry=True)
    assert twice.surprisal_bits == pytest.approx(sum(each.surprisal_bits for each in carried))
    assert run.evaluate(folder / "corpus" / "test.txt").bits_per_byte > 0

    capitals = lmtrain.load(folder / "capitals")
    assert unicodedata.normalize("NFD", "CAFÉ") in capitals.vocabulary.words
    (score,) = capitals.score(["The café is open."])
    assert not any(word.unknown for word in score.words)
    assert score.surprisal_bits == capitals.score(["THE CAFE\u0301 IS OPEN"])[0].surprisal_bits


def test_a_run_of_format_1_resumes_under_its_job_script(old):
    folder, expected = old
    run = lmtrain.train(folder / "corpus", folder / "stopped", overrides=SETTINGS, resume=True)
    assert run.evaluate_held_out()["test"].perplexity == pytest.approx(expected[""], rel=1e-3)


@pytest.mark.parametrize("split", ["train", "valid", "test"])
def test_resuming_on_a_changed_corpus_is_refused(run_and_corpus, split):
    run, corpus = run_and_corpus
    moved = corpus.rename(corpus.with_name("moved"))
    assert lmtrain.train(moved, run, resume=True)
    path = moved / f"{split}.txt"
    path.write_text(path.read_text().replace("cat", "dog", 1))
    with pytest.raises(lmtrain.LmtrainError, match="Use another --out"):
        lmtrain.train(moved, run, resume=True)
    assert lmtrain.train(None, run, resume=True)


def test_a_corpus_that_changed_in_place_is_named(cli, farm, tmp_path):
    corpus = Path(shutil.copy(farm.path / "valid.txt", tmp_path))
    lmtrain.train(corpus, tmp_path / "run", overrides=SETTINGS)
    corpus.write_text(corpus.read_text() + "More text.\n")
    result = cli("train", corpus, "--out", tmp_path / "run", "--resume")
    assert (result.status, result.out, "has changed since" in result.err) == (2, "", True)
    with pytest.warns(UserWarning, match="as it was"):
        lmtrain.train(None, tmp_path / "run", resume=True)


def by_count_and_word(row):
    return -int(row.split("\t")[1]), row


@pytest.mark.parametrize("key", [None, by_count_and_word])
@pytest.mark.parametrize("kept_rows", [0, 2])
def test_a_sorted_vocabulary_never_gives_other_numbers(cli, run_and_corpus, key, kept_rows):
    run, corpus = run_and_corpus
    before = cli("eval", run, corpus / "test.txt")
    rows = (run / "vocabulary.tsv").read_text().splitlines(keepends=True)
    (run / "vocabulary.tsv").write_text(
        "".join(rows[:kept_rows] + sorted(rows[kept_rows:], key=key))
    )
    after = cli("eval", run, corpus / "test.txt")
    if run.name == "new":
        assert after == before
    else:  # Format 1 has no other copy.
        assert (after.status, "out of order" in after.err) == (2, True)


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_damaged_token_file_is_named(run_and_corpus, split):
    run, _ = run_and_corpus
    path = run / f"{split}.int32"
    whole = path.read_bytes()
    for broken in (b"", whole[:-3], whole[:-8], np.int32(10**6).tobytes() + whole[4:]):
        path.write_bytes(broken)
        with pytest.raises(lmtrain.LmtrainError, match=f"{split}.int32 is damaged"):
            lmtrain.train(None, run, resume=True).evaluate_held_out()


@pytest.mark.parametrize("name", ["vocabulary.json", "spelling.npz", "run.json", "ngram.npz"])
def test_any_other_cut_off_file_is_named(cli, trained, tmp_path, name):
    run = shutil.copytree(trained, tmp_path / "run")
    (run / name).write_bytes((run / name).read_bytes()[:-40])
    assert f"{name} is damaged" in cli("eval", run, "--ngram").err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_a_start_that_is_stopped_leaves_nothing_for_good(farm, tmp_path, stop):
    (tmp_path / "big.txt").write_text((farm.path / "train.txt").read_text() * 400)
    runs = tmp_path / "runs"
    command = [sys.executable, "-m", "lmtrain", "ngram", tmp_path / "big.txt", "--out", runs / "a"]
    with subprocess.Popen(command) as process:
        while not list(runs.glob(".partial-*/*")):
            assert process.poll() is None
            time.sleep(0.01)
        getattr(process, stop)()
    assert len(list(runs.iterdir())) == (stop == "kill")
    lmtrain.add_ngram(farm.path, runs / "a")
    assert [path.name for path in runs.iterdir()] == ["a"]


def test_compare_prints_what_eval_does_and_draws_each_curve(cli, trained, farm, old, tmp_path):
    counted = lmtrain.add_ngram(farm.path, tmp_path / "counted", order=2).path
    result = cli("compare", trained, counted, "--plot", tmp_path / "curves.svg")
    header, _, *rows = ([c.strip() for c in row.split("|")] for row in result.out.splitlines())
    table = [dict(zip(header, row, strict=True)) for row in rows]
    assert [(row["model"], row["epochs"]) for row in table] == [("lstm 24", "5"), ("2-gram", "")]
    for row, run in zip(table, (trained, counted), strict=True):
        test = lmtrain.load(run).evaluate(farm.path / "test.txt")
        assert row["test"] == f"{test.perplexity:.1f}"
        assert row["test bits/byte"] == f"{test.bits_per_byte:.3f}"
    assert str(trained) in (tmp_path / "curves.svg").read_text()
    assert json.loads(cli("compare", trained, "--json").out)[0]["epochs"] == 5

    with pytest.warns(UserWarning, match="cannot be compared"):
        lmtrain.compare([trained, old[0] / "finished"])
    assert "not finished" in cli("compare", trained, old[0] / "stopped").err
    assert "cannot draw" in cli("compare", trained, "--plot", tmp_path / "curves.txt").err
