"""Track folders of scenes with the default settings, and score them with the yardstick.

    python benchmarks/accuracy.py [SCENES_DIR ...] [--shared ../shared] [--odas ODASLIVE]

With no folder, it takes the shared lived-in, simulated and real scenes. With --odas, ODAS's
`accurate` setting is run and scored beside it.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from talktrack.evaluation.corpus import find_items

TALKTRACK = Path(sys.executable).with_name("talktrack")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="*")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--odas", type=Path, help="a built odaslive")
    arguments = parser.parse_args()
    bench = arguments.shared / "bench"
    usual = [arguments.shared / "scenes" / kind for kind in ("lived-in", "simulated", "real")]
    for scenes in arguments.scenes or usual:
        with tempfile.TemporaryDirectory() as out:
            by_array = {}
            for item in find_items(scenes):
                by_array.setdefault(item.array, []).append(item)
            for items in by_array.values():
                array = scenes / f"{items[0].name}.array.json"
                run(
                    TALKTRACK,
                    "track",
                    *(item.audio for item in items),
                    "--array",
                    array,
                    "--out",
                    out,
                )
            print(f"\ntalktrack on {scenes.name}", flush=True)
            run(sys.executable, bench / "score.py", scenes, out)
            if arguments.odas:
                print(f"\nODAS on {scenes.name}", flush=True)
                run(sys.executable, bench / "run_odas.py", arguments.odas, scenes, out)
                run(sys.executable, bench / "score.py", scenes, out)


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


if __name__ == "__main__":
    main()
