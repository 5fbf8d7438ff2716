"""`inspect nearest`, `inspect correlation` and `inspect triggering`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lmtrain
from lmtrain.cli.shared import Command, RunPath

if TYPE_CHECKING:
    from lmtrain.text.vocabulary import Tokens

app = typer.Typer(
    help="Look inside a run. Results are CSV.", no_args_is_help=True, rich_markup_mode=None
)

Farthest = Annotated[int, typer.Option(min=1, help="The largest distance, in words.")]
Plot = Annotated[Path | None, typer.Option(help="Also draw the curves in this .png, .svg or .pdf.")]


@app.command(cls=Command)
def nearest(
    run: RunPath,
    words: Annotated[list[str], typer.Argument(help="The words to look up.")],
    count: Annotated[int, typer.Option(min=1, help="Neighbours of each.")] = 10,
) -> None:
    """The nearest words by embedding and, in a word-dependent SRNN, by context weight."""
    from lmtrain.inspection import nearest_words
    from lmtrain.tables import write_rows

    loaded = lmtrain.load(run)
    rows = [
        [word, by, rank, neighbour, *((value, None) if by == "embedding" else (None, value))]
        for word in words
        for by, neighbours in nearest_words(loaded, word, count).items()
        for rank, (neighbour, value) in enumerate(neighbours, 1)
    ]
    write_rows(sys.stdout, [["word", "by", "rank", "neighbour", "cosine", "distance"], *rows])


@app.command(cls=Command)
def correlation(
    run: RunPath,
    text: Annotated[Path | None, typer.Option(help="In place of the validation text.")] = None,
    farthest: Farthest = 3000,
    plot: Plot = None,
) -> None:
    """How alike each recurrent state is to itself some words later."""
    from lmtrain.inspection import MOST_STATES, spaced_distances, temporal_correlation

    loaded = lmtrain.load(run)
    tokens = _tokens(loaded, text, "valid")[:MOST_STATES]
    distances = spaced_distances(farthest, len(tokens))
    _report(distances, temporal_correlation(loaded, tokens, distances), "mean cosine", plot)


@app.command(cls=Command)
def triggering(
    run: RunPath,
    words: Annotated[list[str], typer.Argument(help="Every ordered pair of these is measured.")],
    text: Annotated[Path | None, typer.Option(help="In place of the training text.")] = None,
    farthest: Farthest = 1000,
    plot: Plot = None,
) -> None:
    """How many times likelier than usual one word is, some words after another."""
    from lmtrain import inspection

    loaded = lmtrain.load(run)
    ids = {word: inspection.word_id(loaded, word) for word in words}
    tokens = _tokens(loaded, text, "train")
    distances = inspection.spaced_distances(farthest, len(tokens))
    curves = {
        f"{first} > {second}": inspection.triggering(tokens, ids[first], ids[second], distances)
        for first in ids
        for second in ids
    }
    _report(distances, curves, "times likelier than chance", plot)


def _tokens(run: "lmtrain.Run", text: Path | None, split: str) -> "Tokens":
    if text is not None:
        return run.encode(text)
    if run.folder is None:
        raise lmtrain.LmtrainError("an ARPA file has no text of its own. Give one with --text.")
    return run.folder.tokens(split)


def _report(
    distances: list[int], curves: dict[str, list[float]], label: str, plot: Path | None
) -> None:
    from lmtrain.curves import draw_correlations
    from lmtrain.tables import write_rows

    if plot:
        draw_correlations(distances, curves, label, plot)
    write_rows(sys.stdout, [["distance", *curves], *zip(distances, *curves.values(), strict=True)])
