"""Measure the figures in docs/lmtrain-results.md.

    taskset -c 0 python benchmarks/lmtrain/figures.py --text TEXT --runs RUNS [PATTERN...]

TEXT holds the folders ptb, wikitext-2 and enwiki. Each figure is kept as RUNS/NAME.json, and only
missing ones are measured. A training run that was cut off goes on from its checkpoint.
"""

import argparse
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from itertools import islice
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # Before numpy and torch start their threads.

import peer
import speed
import torch
from timing import timed

from lmtrain.files import read_lines
from lmtrain.folder import RunFolder
from lmtrain.neural.storage import load_model
from lmtrain.recipe import recipe_names

Figure = dict[str, object]

OUTPUT_LAYERS = ("softmax", "snce", "bnce", "adaptive-bnce", "batch-softmax", "sampled-softmax")
# The ways in which each of the thesis's models is trained, besides its own.
TRAININGS = {
    "quick": ["--recipe", "quick"],
    "brief": ["--recipe", "converge", "--set", "training.epochs=10"],
    "converge": ["--recipe", "converge"],
}
SMALL_LSTM = Path(__file__).with_name("small-lstm.toml")


def lmtrain(*arguments: object) -> Figure:
    """What a command prints as JSON, with the CPU and clock time of its whole process."""
    started = time.perf_counter()
    output, cpu_s = timed([sys.executable, "-m", "lmtrain", *map(str, arguments), "--json"])
    return {**json.loads(output), "cpu_s": cpu_s, "clock_s": time.perf_counter() - started}


def train(corpus: Path, options: list[str], run: Path) -> Figure:
    resumed = run.exists()
    figure = lmtrain("train", corpus, "--out", run, "--resume", *options)
    folder = RunFolder(run)
    last_check = json.loads(folder.metrics.read_text().splitlines()[-1])
    if resumed:  # The time of the whole command is lost, but that of its loop is in the run.
        figure["cpu_s"] = figure["clock_s"] = None
    return figure | {
        "parameters": load_model(folder).count_parameters(),
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu",
        "last_check": last_check,
    }


def with_5gram(corpus: Path, options: list[str], run: Path) -> Figure:
    return train(corpus, options, run) | {"ngram": lmtrain("ngram", run)}


def race(ptb: Path, run: Path) -> Figure:
    """The peer's task: train, and score the whole validation text. There is no test text."""
    corpus = run.with_name("ptb-without-test")
    corpus.mkdir(exist_ok=True)
    for split in ("train", "valid"):
        shutil.copyfile(ptb / f"ptb.{split}.txt.gz", corpus / f"{split}.txt.gz")
    return train(corpus, ["--set", "training.epochs=0.7"], run)


def small_text(ptb: Path, lines: int, run: Path) -> Figure:
    """The default recipe and the 5-gram on one short file: PTB's first lines."""
    text = run.with_suffix(".txt")
    text.write_text("".join(islice(read_lines(ptb / "ptb.train.txt.gz"), lines)))
    return {"neural": train(text, [], run), **count(text, run.with_name(f"{run.name}-5gram"))}


def interpolate(trained: str, run: Path) -> Figure:
    run = run.with_name(trained)
    return {"ngram": lmtrain("ngram", run), "ngram+cache": lmtrain("ngram", run, "--cache")}


def adapt(trained: str, options: list[str], run: Path) -> Figure:
    """The time includes choosing the settings, unless an earlier figure has chosen them."""
    return lmtrain("eval", run.with_name(trained), "--adapt", *options)


def units(corpus: Path, run: Path) -> Figure:
    """The 5-gram over words and over subwords."""
    return {
        kind: lmtrain("ngram", corpus, "--out", f"{run}-{kind}", "--set", f"text.units={kind}")
        for kind in ("words", "subwords")
    }


def count(corpus: Path, run: Path) -> Figure:
    plain = lmtrain("ngram", run) if run.exists() else lmtrain("ngram", corpus, "--out", run)
    return {"ngram": plain, "ngram+cache": lmtrain("eval", run, "--cache")}


def figures(text: Path, peer_folder: Path | None) -> dict[str, Callable[[Path], object]]:
    """How to measure each figure, given a folder that it may make."""
    ptb, wikitext = text / "ptb", text / "wikitext-2"
    known: dict[str, Callable[[Path], object]] = {
        "ptb-5gram": partial(count, ptb),
        "wikitext-5gram": partial(count, wikitext),
        "speed-outputs": lambda _: speed.output_layers(text),
        "speed-vocabulary": lambda _: speed.vocabulary_sizes("bnce"),
        "speed-architectures": lambda _: speed.architectures(text),
        # These want a GPU.
        "gpu-speed-batch": lambda _: speed.output_layers(text, "training.streams=200"),
        "gpu-speed-softmax": lambda _: speed.vocabulary_sizes("softmax"),
        "gpu-speed-recipes": lambda _: speed.ptb_recipes(text),
        "ptb-default": partial(train, ptb, []),
        "ptb-default-interpolated": partial(interpolate, "ptb-default"),
        "peer-lmtrain": partial(race, ptb),
        "wikitext-default": partial(train, wikitext, []),
        "wikitext-default-interpolated": partial(interpolate, "wikitext-default"),
        "small-1000-lines": partial(small_text, ptb, 1000),
        "small-5000-lines": partial(small_text, ptb, 5000),
        "ptb-long": partial(train, ptb, ["--recipe", "long"]),
        "ptb-long-interpolated": partial(interpolate, "ptb-long"),
        "ptb-long-adaptive": partial(adapt, "ptb-long", []),
        "ptb-long-adaptive-interpolated": partial(adapt, "ptb-long", ["--ngram", "--cache"]),
        "ptb-default-adaptive": partial(adapt, "ptb-default", []),
        "enwiki-units": partial(units, text / "enwiki"),
    }
    if peer_folder:
        known["peer"] = lambda _: peer.measure(peer_folder, ptb)
    for kind in OUTPUT_LAYERS:
        options = ["--recipe", str(SMALL_LSTM), "--set", f"output.kind={kind}"]
        known[f"output-{kind}"] = partial(train, ptb, options)
    for recipe in recipe_names():
        if (name := recipe.removeprefix("ptb/")) != recipe:
            for label, options in TRAININGS.items():
                known[f"{label}-{name}"] = partial(train, ptb, ["--recipe", recipe, *options])
            known[f"thesis-{name}"] = partial(with_5gram, ptb, ["--recipe", recipe])
    return known


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "patterns", nargs="*", help="such as 'converge-*'. With none: list the figures"
    )
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--peer", type=Path, help="word_language_model of pytorch/examples")
    arguments = parser.parse_args()
    arguments.runs.mkdir(parents=True, exist_ok=True)
    known = figures(arguments.text, arguments.peer)
    for pattern in arguments.patterns or ["*"]:
        if not (names := [name for name in known if fnmatch(name, pattern)]):
            parser.error(f"no figure matches {pattern} (the figure `peer` needs --peer)")
        for name in names:
            kept = arguments.runs / f"{name}.json"
            if arguments.patterns and not kept.exists():
                kept.write_text(json.dumps(known[name](arguments.runs / name)))
            print(name, kept.read_text().strip() if kept.exists() else "not run", flush=True)


if __name__ == "__main__":
    main()
