"""`talktrack simulate`: a scene file in, audio and truth out."""

from pathlib import Path
from typing import Annotated

import typer

from talktrack.errors import InputError


def simulate(
    scene_file: Annotated[
        Path, typer.Argument(metavar="SCENE.toml", help="The room and its sounds.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the files go, named after the scene file.")
    ] = Path(),
    array: Annotated[
        str | None, typer.Option("--array", metavar="ARRAY", help="In place of the scene's array.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier files.")] = False,
) -> None:
    """Render a scene to NAME.flac, NAME.array.json and NAME.truth.csv."""
    from talktrack.arrays.presets import load_array
    from talktrack.simulation.scene import Scene
    from talktrack.simulation.simulator import output_paths, render

    scene, folder, stem = Scene.load(scene_file), scene_file.parent, out / scene_file.stem
    geometry = load_array(array) if array else scene.load_array(folder)
    played = {(folder / file).resolve() for file in scene.files}
    for path in output_paths(stem, geometry):
        if path.resolve() in played:
            raise InputError(
                f"{path} is one of the scene's sounds or speech files: choose another --out"
            )
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists: give --overwrite, or another --out")
    print(*render(scene, folder, geometry).save(stem), sep="\n")
