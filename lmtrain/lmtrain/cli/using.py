"""`eval`, `score` and `generate`."""

import json
import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from lmtrain.cli.shared import (
    Adapting,
    AsJson,
    RunPath,
    WithCache,
    WithNgram,
    describe,
    load,
    report_held_out,
)


def evaluate(
    run: RunPath,
    text: Annotated[
        Path | None, typer.Argument(help="A text file, or -. Without it: the run's held-out text.")
    ] = None,
    ngram: WithNgram = False,
    cache: WithCache = False,
    adapt: Adapting = False,
    as_json: AsJson = False,
) -> None:
    """Print a text's exact perplexity, token count, unknown rate and bits per byte."""
    loaded = load(run, ngram=ngram, cache=cache, adapt=adapt)
    if text is not None:
        result = loaded.evaluate(text)
        print(json.dumps(asdict(result)) if as_json else describe(result))
    else:
        report_held_out(loaded, as_json=as_json)


def score(
    run: RunPath,
    text: Annotated[Path, typer.Argument(help="A line per item, a .csv or .tsv table, or -.")],
    column: Annotated[
        str | None, typer.Option(help="The table's column of text, if not `text` or `sentence`.")
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(help="Neighbouring rows that agree in each such column form one item."),
    ] = None,
    totals: Annotated[
        bool, typer.Option("--totals", help="A row per item, for reranking.")
    ] = False,
    carry: Annotated[bool, typer.Option("--carry", help="Keep context from item to item.")] = False,
    ngram: WithNgram = False,
    cache: WithCache = False,
    adapt: Adapting = False,
) -> None:
    """Print each word's surprisal, entropy and log frequency as CSV."""
    from rich.console import Console
    from rich.progress import track

    from lmtrain.reports import score_items, total_rows, word_rows
    from lmtrain.tables import is_one_word, read_items, write_rows

    items = read_items(text, column)
    groups = items.groups(group or [])
    lone_words = all(len(rows) == 1 and is_one_word(rows[0][items.text_column]) for rows in groups)
    if lone_words and len(groups) > 2 and not carry:
        print(
            "warning: every item is one word, and is scored with no context. "
            "If they form sentences, name the column that tells those apart with --group.",
            file=sys.stderr,
        )
    scored = score_items(
        load(run, ngram=ngram, cache=cache, adapt=adapt), items, groups, carry=carry
    )
    if sys.stderr.isatty() and not sys.stdout.isatty():
        console = Console(stderr=True)
        scored = iter(track(scored, "scoring", len(items.rows), console=console, transient=True))
    write_rows(sys.stdout, (total_rows if totals else word_rows)(items, scored))


def generate(
    run: RunPath,
    prompt: Annotated[str, typer.Option(help="The words that each line begins with.")] = "",
    lines: Annotated[int, typer.Option(min=1, help="How many lines to write.")] = 5,
    max_words: Annotated[int, typer.Option(min=1, help="Cut a line after this many.")] = 100,
    temperature: Annotated[float, typer.Option(min=0, help="0 takes the likeliest word.")] = 1.0,
    top_k: Annotated[int | None, typer.Option(min=1, help="Draw from the K likeliest.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the output repeatable.")] = None,
    ngram: WithNgram = False,
    cache: WithCache = False,
    adapt: Adapting = False,
) -> None:
    """Sample text from a model."""
    loaded = load(run, ngram=ngram, cache=cache, adapt=adapt)
    sampled = loaded.generate(
        prompt, temperature=temperature, top_k=top_k, max_words=max_words, seed=seed
    )
    for line in islice(sampled, lines):
        print(line)
