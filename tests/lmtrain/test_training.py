"""Whole runs: they learn, survive a kill, and run in several processes."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from itertools import pairwise

import pytest
import torch

import lmtrain
from lmtrain.neural import parallel, storage
from lmtrain.recipe import load_recipe

BRIEF = ["training.epochs=1", "training.checkpoint_steps=7"]


def as_options(settings):
    return [part for setting in settings for part in ("--set", setting)]


def weights(run):
    return storage.load(run / "checkpoint.pt")["model"]


def test_a_run_learns_a_distant_dependency_and_logs_it(trained, farm):
    run = lmtrain.load(trained)
    for animal, verb in farm.pairs.items():
        assert run.score([f"The {animal} in the barn {verb}."])[0].words[-1].surprisal_bits < 1.5
    checks = [json.loads(line) for line in (trained / "metrics.jsonl").read_text().splitlines()]
    assert [check["epoch"] for check in checks] == [1, 2, 3, 4, 5]
    best = min(check["valid_perplexity"] for check in checks)
    calibrated = run.evaluate(farm.path / "valid.txt").perplexity
    for temperature in (0.85, 0.95, 1.05, 1.0):
        run.predictor.model.temperature = temperature
        other = run.evaluate(farm.path / "valid.txt").perplexity
        assert calibrated < other * 1.0005
    assert other == pytest.approx(best)
    assert (trained / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_train_reports_labelled_perplexities(cli, farm, tmp_path):
    settings = as_options([*BRIEF, "output.kind=bnce", "training.learning_rate=0.03"])
    result = cli("train", farm.path, "--out", tmp_path / "run", *farm.options, *settings)
    assert result.status == 0
    assert "validation perplexity" in result.err
    test = json.loads(cli("eval", tmp_path / "run", farm.path / "test.txt", "--json").out)
    assert result.out.splitlines()[1].startswith(
        f"test:  perplexity {test['perplexity']:.2f} "
        f"(self-normalized {test['self_normalized_perplexity']:.2f}), {test['tokens']} tokens"
    )
    text = (farm.path / "test.txt").read_text()
    assert test["tokens"] == len(text.split()) + sum(map(text.count, ",.\n"))
    assert test["unknown_rate"] == text.count("Zed") / test["tokens"]
    assert test["self_normalized_perplexity"] == pytest.approx(test["perplexity"], rel=0.3)


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("default", ["training.weight_dropout=0.2", "output.samples=9"]),
        ("default", ["output.kind=softmax"]),
        ("long", ["training.precision=float32"]),
        ("default", ["output.kind=softmax", "training.weight_dropout=0.2"]),
        ("ptb/wd-srnn", ["training.learning_rate=0.05"]),
        ("ptb/nmm-l100-f200x2", []),
        ("ptb/nmm-l100-f200x2", ["output.kind=adaptive-bnce", "training.learning_rate=0.01"]),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(farm, tmp_path, recipe, settings):
    options = {"recipes": [recipe], "overrides": [*farm.tiny, *BRIEF, *settings]}
    lmtrain.train(farm.path, tmp_path / "whole", **options)

    def interrupt(trainer, _):
        if trainer.steps == 31:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lmtrain.train(farm.path, tmp_path / "broken", observe=interrupt, **options)
    steps = []
    lmtrain.train(
        None, tmp_path / "broken", resume=True, observe=lambda t, _: steps.append(t.steps)
    )
    assert steps[0] == 29
    torch.testing.assert_close(
        weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0
    )


def test_a_killed_run_resumes_and_is_locked_while_it_lives(cli, farm, tmp_path):
    settings = [*farm.options, *as_options(["training.epochs=2", "training.checkpoint_steps=1"])]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    command = [sys.executable, "-m", "lmtrain", "train", farm.path, "--out", killed, *settings]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not (killed / "checkpoint.pt").exists():
                assert process.poll() is None
                time.sleep(0.01)
            assert "being trained already" in cli("train", "--out", killed, "--resume").err
        finally:
            process.kill()
    assert storage.load(killed / "checkpoint.pt")["steps"] < 100
    resumed = cli("train", "--out", killed, "--resume", "--json")
    assert resumed.out == cli("train", farm.path, "--out", whole, *settings, "--json").out
    torch.testing.assert_close(weights(killed), weights(whole), rtol=0, atol=0)


def test_two_processes_learn_what_one_does(farm, tmp_path, hide_gpu):
    """Untied, so that the embeddings' gradient is sparse and the output's is dense."""
    settings = [*farm.tiny, *BRIEF, "output.kind=softmax", "model.tied=false", "training.dropout=0"]
    settings.append("training.precision=float32")  # Rounding to bfloat16 depends on the batch.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "lmtrain"]
    result = subprocess.run(
        [*torchrun, "train", farm.path, "--out", tmp_path / "two", "--json", *as_options(settings)],
        env=os.environ
        | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    hide_gpu()
    one = lmtrain.train(farm.path, tmp_path / "one", overrides=settings)
    expected = one.evaluate(farm.path / "test.txt").perplexity
    assert json.loads(result.stdout)["test"]["perplexity"] == pytest.approx(expected, rel=1e-4)
    torch.testing.assert_close(
        weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=1e-3
    )
    with pytest.raises(lmtrain.LmtrainError, match="2 processes"):
        lmtrain.train(None, tmp_path / "two", resume=True)


def test_more_processes_than_gpus_are_refused(cli, farm, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert "--nproc-per-node 1" in cli("train", farm.path, "--out", tmp_path / "run").err
    assert not (tmp_path / "run").exists()


def test_gpus_without_nccl_talk_through_gloo(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    for built, backend in [(False, "gloo"), (True, "nccl")]:
        monkeypatch.setattr("torch.distributed.is_nccl_available", lambda built=built: built)
        assert parallel._backend() == backend


def test_an_existing_run_is_never_changed(cli, farm, trained):
    before = {path: path.read_bytes() for path in trained.iterdir() if path.stat().st_size}
    assert "--resume" in cli("train", farm.path, "--out", trained).err
    assert "other settings" in cli("train", "--out", trained, "--resume", "--recipe", "quick").err
    assert "never overwritten" in cli("ngram", farm.path, "--out", trained).err
    assert "never overwritten" in cli("train", farm.path, "--out", farm.path, "--resume").err
    assert cli("train", farm.path, "--out", trained, "--resume").status == 0
    assert before == {path: path.read_bytes() for path in before}


def test_a_diverging_loss_says_what_to_do(cli, farm, tmp_path):
    settings = ["--recipe", "ptb/fnn", "--set", "training.learning_rate=1e4"]
    result = cli("train", farm.path, "--out", tmp_path / "run", *farm.options, *settings)
    assert result.status == 2
    assert "diverged" in result.err
    assert "training.learning_rate=1000" in result.err


def test_a_model_file_cannot_run_code_or_hide_its_version(cli, trained, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    run = shutil.copytree(trained, tmp_path / "run")
    torch.save({"format": 1, "model": Payload()}, run / "model.pt")
    assert "damaged" in cli("eval", run).err
    assert not (tmp_path / "ran").exists()
    torch.save({"format": 99}, run / "model.pt")
    assert "format 99" in cli("eval", run).err


def test_a_failed_save_keeps_the_old_file(tmp_path):
    storage.save(tmp_path / "a.pt", {"steps": 1})
    with pytest.raises(TypeError, match="pickle"):
        storage.save(tmp_path / "a.pt", {"steps": (step for step in ())})
    assert storage.load(tmp_path / "a.pt")["steps"] == 1
    assert len(list(tmp_path.iterdir())) == 1


def test_smaller_texts_are_regularized_more():
    sized = [load_recipe().training.sized(10**power) for power in range(4, 11)]
    for small, large in pairwise(sized):
        assert 0.5 >= small.dropout >= large.dropout
        assert small.weight_decay >= large.weight_decay > 0
    assert (sized[-1].epochs, sized[-1].dropout) == (1, 0)
    assert load_recipe(overrides=["training.epochs=1"]).training.sized(10**5).dropout == 0
