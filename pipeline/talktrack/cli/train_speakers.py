"""`talktrack train-speakers`: a folder per speaker in, a speaker model out."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from talktrack.cli.progress import progress_bar
from talktrack.errors import InputError
from talktrack.output.atomic import replacing


def train_speakers(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="FOLDER...",
            help="A folder that holds a folder per speaker, or each speaker's own folder.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="The model to write.")],
    rooms: Annotated[
        int, typer.Option(min=4, max=1000, help="Simulated rooms to learn from: 6 s of work each.")
    ] = 100,
) -> None:
    """Fit the model that tells voices apart to recordings of known people."""
    from talktrack.speakers.training.fit import TRIAL_S, train
    from talktrack.speakers.training.people import find_people, read_person

    if out.suffix.lower() != ".npz":
        raise InputError(f"--out {out} must end in .npz")
    files = find_people(folders)
    with replacing(out) as draft, progress_bar("training", 1, sys.stderr.isatty()) as advance:
        people = [read_person(own, len(files)) for own in files]
        model, error = train(people, rooms, advance)
        model.save(draft)
    print(
        f"Learned from {len(people)} speakers. On {TRIAL_S:g} s of each of two voices, it is wrong "
        f"{error:.1%} of the time.\nUse it with --speaker-model {out}",
        file=sys.stderr,
    )
