"""`inspect`, recipes, and the command line's manners."""

import copy
import csv
import io
import subprocess
import sys

import numpy as np
import pytest
import torch

import lmtrain
from lmtrain import inspection
from lmtrain.recipe import load_recipe


def test_nearest_words_by_embedding_and_context_weight(cli, farm, tmp_path):
    settings = [*farm.tiny, "model.kind=srnn", "training.epochs=1"]
    run = lmtrain.train(farm.path, tmp_path / "run", overrides=settings)
    tables, words = run.predictor.model.tables, run.vocabulary.words
    own = words.index("barn")
    cosines = torch.cosine_similarity(tables.embedding, tables.embedding[own, None])
    distances = torch.cdist(tables.context[own, None], tables.context)[0]
    expected = [*cosines.argsort(descending=True)[1:4], *distances.argsort()[1:4]]

    result = cli("inspect", "nearest", tmp_path / "run", "Barn", "--count", 3)
    table = list(csv.DictReader(io.StringIO(result.out)))
    assert [row["neighbour"] for row in table] == [words[index] for index in expected]
    assert float(table[-1]["distance"]) == pytest.approx(distances[expected[-1]].item(), abs=1e-3)
    assert "not a word of the run" in cli("inspect", "nearest", tmp_path / "run", "zebra").err


def test_temporal_correlation_is_equation_10_11(cli, trained, farm, tmp_path):
    run = lmtrain.load(trained)
    tokens, model = run.encode(farm.path / "train.txt")[:600], run.predictor.model
    reference = copy.deepcopy(model).cpu()
    lstm = next(layer for layer in reference.modules() if isinstance(layer, torch.nn.LSTM))
    states, _ = lstm(reference.tables.embedding[[0, *tokens[:-1]]])
    expected = [torch.cosine_similarity(states[:-d], states[d:]).mean().item() for d in (1, 8)]
    assert inspection.temporal_correlation(run, tokens, [1, 8]) == {
        "lstm": pytest.approx(expected, abs=1e-5)
    }

    result = cli("inspect", "correlation", trained, "--plot", tmp_path / "c.svg")
    assert result.out.startswith("distance,lstm\n1,")
    assert "mean cosine" in (tmp_path / "c.svg").read_text()


def test_triggering_is_equation_9_4(cli, trained):
    periodic = np.tile(np.arange(4, dtype=np.int32), 1000)
    assert inspection.triggering(periodic, 1, 3, [1, 2, 6]) == pytest.approx([0, 4, 4], rel=0.01)
    result = cli("inspect", "triggering", trained, "cat", "purrs", "--farthest", 5)
    curve = {
        row["distance"]: float(row["cat > purrs"])
        for row in csv.DictReader(io.StringIO(result.out))
    }
    assert curve["4"] > 30
    assert curve["3"] == 0


def test_recipes_are_laid_over_one_another(cli, tmp_path):
    (tmp_path / "base.toml").write_text(
        '\ufeffextends = "ptb/lsrc-100"\n[model]\nhidden = 50\n', "utf-8"
    )
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\n[training]\nseed = 3\n')
    recipe = load_recipe(tmp_path / "mine.toml", "quick", overrides=["training.epochs=2.5"])
    assert (recipe.model.kind, recipe.model.embedding, recipe.model.hidden) == ("lsrc", 100, 50)
    assert (recipe.training.optimizer, recipe.training.seed, recipe.training.epochs) == (
        "adamw",
        3,
        2.5,
    )

    (tmp_path / "copy.toml").write_text(cli("recipes", "ptb/wd-srnn-2").out)
    assert load_recipe(tmp_path / "copy.toml") == load_recipe("ptb/wd-srnn-2")
    assert "Table 10.4: D-LSRC(200)" in cli("recipes").out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--recipe", "ptb/lsmt"], "Did you mean ptb/lstm?"),
        (["--set", "training.epoch=3"], "training.epoch: no such setting"),
        (["--set", "training.dropout=1.5"], "training.dropout: input should be less than 1"),
        (["--set", "model.kind=gru"], "'lsrc'"),
        (["--set", "model.kind=mixture"], "members"),
        (["--set", "epochs=3"], "training.epochs=3"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_made(cli, farm, tmp_path, options, cause):
    result = cli("train", farm.path, "--out", tmp_path / "run", *options)
    assert result.status == 2
    assert cause in result.err
    assert not (tmp_path / "run").exists()


def test_wrong_paths_are_named(cli, farm, trained, tmp_path):
    assert "not a run" in cli("eval", farm.path).err
    assert "cannot read" in cli("eval", trained, tmp_path / "missing.txt").err
    assert "Give the folder" in cli("eval", trained / "model.pt").err
    assert "no training file" in cli("train", tmp_path, "--out", tmp_path / "run").err
    assert "needs a corpus" in cli("train", "--out", tmp_path / "run").err


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_help_imports_nothing_heavy():
    code = "import sys, lmtrain.cli; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert python(code).stdout == "set()\n"


def test_without_torch_ngrams_work_and_training_names_the_extra(farm, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from lmtrain.cli import main; main()"
    assert "perplexity" in python(code, "ngram", farm.path, "--out", tmp_path / "a").stdout
    result = python(code, "train", farm.path, "--out", tmp_path / "b")
    assert result.returncode == 2
    assert ' "torch>=' in result.stderr
    assert "Traceback" not in result.stderr
