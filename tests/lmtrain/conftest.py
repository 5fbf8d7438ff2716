import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lmtrain
from lmtrain.cli import main

PAIRS = {"cat": "purrs", "dog": "barks", "cow": "moos", "owl": "hoots", "bee": "hums"}
PLACES = ["barn", "garden", "field", "kitchen", "forest", "yard"]
TINY = ["model.embedding=16", "model.hidden=24", "training.bptt=8", "training.streams=16"]


def sentences(count, seed):
    """The verb depends on a noun four words back, and now and then a name is new."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        animal = random.choice(list(PAIRS))
        ending = f", says Zed{random.integers(10**9)}." if random.random() < 0.1 else "."
        yield f"The {animal} in the {random.choice(PLACES)} {PAIRS[animal]}{ending}"


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """A small corpus of ordinary sentences, and the settings of a model to match."""
    folder = tmp_path_factory.mktemp("farm")
    for seed, (split, count) in enumerate({"train": 800, "valid": 60, "test": 60}.items()):
        (folder / f"{split}.txt").write_text("\n".join(sentences(count, seed)) + "\n")
    options = [part for setting in TINY for part in ("--set", setting)]
    return SimpleNamespace(path=folder, tiny=TINY, options=options, pairs=PAIRS)


@pytest.fixture(scope="session")
def trained(farm, tmp_path_factory):
    """The folder of a run with a neural model and a trigram."""
    pytest.importorskip("torch")
    out = tmp_path_factory.mktemp("runs") / "farm"
    settings = ["training.epochs=5", "training.learning_rate=0.03"]
    settings += ["training.dropout=0", "training.weight_decay=0.08"]
    lmtrain.train(farm.path, out, overrides=[*TINY, *settings])
    lmtrain.add_ngram(out, order=3)
    return out


@pytest.fixture
def hide_gpu(monkeypatch):
    """Call it, and the rest of the test runs on the CPU."""
    return lambda: monkeypatch.setattr("torch.cuda.is_available", lambda: False)


@pytest.fixture
def cli(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lmtrain", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return SimpleNamespace(status=stop.value.code, **capsys.readouterr()._asdict())

    return run


@pytest.fixture
def shared_text():
    path = Path(__file__).resolve().parents[3] / "shared" / "text"
    if not path.is_dir():
        pytest.skip("needs PTB and WikiText-2 in ../shared/text")
    return path
