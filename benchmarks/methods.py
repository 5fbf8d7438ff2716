"""Every method on the shared scenes, as the tables of docs/comparison.md.

python benchmarks/methods.py [--shared ../shared]
"""

import argparse
from pathlib import Path

from talktrack.evaluation.comparison import THESIS_TABLES, method_settings
from talktrack.evaluation.corpus import Item, find_items
from talktrack.evaluation.report import Report

ONE_TALKER = ("one-walks-around", "one-moves-while-silent", "av163-seq11-array1")
WITH_NOISES = ("fan-and-knocks", "nobody-speaks")
ANGLES = ("p_s_pct", "sigma_deg", "sigma_elevation_deg", "d_r_pct")
DETECTION = ("recall_pct", "precision_pct", "f_pct", "o_r2_pct")
RMSE = ("azimuth_rmse_deg", "elevation_rmse_deg", "doa_rmse_deg", "anomaly_pct")
TRACKING = ("p_s_pct", "t_r_pct", "d_r_pct", "o_r2_pct", "o_r3_pct", "rmse_deg", "error_pct")
ERRORS = ("error_pct", "overlap_pct", "rmse_deg", "ospa_deg")


def table(title: str, items: list[Item], methods: list[str], measures: tuple[str, ...]) -> None:
    print(f"\n{title}\n\n| method | {' | '.join(measures)} | real time |")
    report = Report()
    for method in methods:
        for item in items:
            report.run_method(item, method, method_settings(f"{method}+speakers.enabled=false"))
        figures = report.figures(method)
        cells = " | ".join(f"{figures[name]:.1f}" for name in measures)
        print(f"| {method} | {cells} | {figures['real_time_factor']:.4f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    scenes = parser.parse_args().shared / "scenes"
    items = find_items(scenes / "simulated") + find_items(scenes / "real")
    one = [item for item in items if item.name in ONE_TALKER]
    several = [item for item in items if item.name not in ONE_TALKER + WITH_NOISES]
    one_on_four, several_on_four = (
        [i.with_microphones([0, 2, 4, 6]) for i in s] for s in (one, several)
    )
    localizers, detectors = THESIS_TABLES["localizers"], THESIS_TABLES["detectors"]
    table("Localizers, one talker", one, localizers, ANGLES)
    table(
        "The same on four microphones",
        one_on_four,
        [m for m in localizers if "=em" not in m],
        ANGLES,
    )
    table("Detectors, several talkers", several, detectors, DETECTION)
    table("The same on four microphones", several_on_four, detectors[:3], DETECTION)
    filters = [*THESIS_TABLES["single-talker"], "ukf", "sir-pf", "mh-pf", "mh-gmf", "default"]
    for item in one:
        table(f"Single-talker trackers, {item.name}", [item], filters, RMSE)
    table("Banks, several talkers", several, THESIS_TABLES["trackers"], TRACKING)
    swaps = [
        "default",
        "kfb",
        "c-srp",
        "aejd",
        "srp",
        "mccc",
        "tdoa.mixtures=em",
        "vad",
        "own",
        "offline",
    ]
    table("One stage of the default chain swapped, all scenes", items, [*swaps, "thesis"], ERRORS)


if __name__ == "__main__":
    main()
