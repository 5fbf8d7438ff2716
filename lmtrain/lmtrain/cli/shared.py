"""Arguments and output that several commands share."""

import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

import lmtrain
from lmtrain.errors import LmtrainError

if TYPE_CHECKING:
    from lmtrain.run import Evaluation, Run

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder, or an ARPA file.")]
WithNgram = Annotated[
    bool, typer.Option("--ngram", help="Interpolate with the run's n-gram model.")
]
WithCache = Annotated[
    bool, typer.Option("--cache", help="Interpolate with a cache of recent words.")
]
Adapting = Annotated[
    bool,
    typer.Option(
        "--adapt", help="Learn from the text while reading it: dynamic evaluation, a neural cache."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change one setting of the recipe."),
]


class Command(TyperCommand):
    """A command that refuses two values for one option, where the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise LmtrainError(f"{option.opts[0]} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


def load(run: Path, *, ngram: bool, cache: bool, adapt: bool) -> "Run":
    from lmtrain.folder import RunFolder

    folder = RunFolder(run) if adapt and RunFolder.exists(run) else None
    if folder and folder.model.exists() and not folder.adaptation.exists():
        print("choosing how to adapt, once, on the validation text", file=sys.stderr)
    return lmtrain.load(run, ngram=ngram, cache=cache, adapt=adapt)


def describe(result: "Evaluation") -> str:
    text = f"perplexity {result.perplexity:.2f}"
    if result.self_normalized_perplexity is not None:
        text += f" (self-normalized {result.self_normalized_perplexity:.2f})"
    text += f", {result.tokens:,} tokens, {result.unknown_rate:.2%} unknown"
    if result.bits_per_byte is not None:
        text += f", {result.bits_per_byte:.3f} bits per byte"
    return f"{text} ({result.model})"


def report_held_out(run: "Run", *, as_json: bool) -> None:
    """Print the perplexity of the run's own validation and test text."""
    results = run.evaluate_held_out()
    if as_json:
        print(json.dumps({split: asdict(result) for split, result in results.items()}))
    else:
        for split, result in results.items():
            print(f"{split + ':':<6} {describe(result)}")
