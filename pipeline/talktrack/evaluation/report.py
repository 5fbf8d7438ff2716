"""The scores of methods on items, with all that is needed to get them again."""

import json
import math
from collections import defaultdict
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.evaluation import comparison, printing
from talktrack.evaluation.claims import in_force, read_rows
from talktrack.evaluation.corpus import Item
from talktrack.evaluation.matching import Matching, Rules
from talktrack.evaluation.measures import Tally, figures, tally
from talktrack.evaluation.plots import TrackPlot
from talktrack.evaluation.truth import Truth
from talktrack.settings import Settings
from talktrack.types import Records


class Report:
    """The scores of several methods on several recordings."""

    def __init__(self, rules: Rules | None = None, plot: TrackPlot | None = None) -> None:
        self._rules, self._plot = rules or Rules(), plot
        self._truths: dict[str, Truth] = {}
        self._notes: dict[str, list[str]] = defaultdict(list)
        self._settings: dict[str, Settings] = {}
        self._tallies: dict[str, dict[str, Tally]] = defaultdict(dict)

    def score_file(self, item: Item, tracks: Path, offset_s: float = 0.0) -> None:
        truth, rows = self._truth(item, item.given_array), read_rows(tracks, offset_s)
        times_s = rows["time_s"][rows["active"]]
        if outside := int(((times_s < 0) | (times_s > truth.duration_s + 1)).sum()):
            note = f"{outside} active rows lie outside the truth's {truth.duration_s:g} s, unscored"
            self._notes[item.name].append(f"{note}: check the unit of time_s, and --offset")
        self._score(item, "tracks", truth, rows)

    def run_method(self, item: Item, method: str, settings: Settings) -> None:
        truth = self._truth(item, item.array)
        rows, real_time_factor = comparison.run(item, settings)
        self._settings[method] = settings
        self._score(item, method, truth, rows).cpu_s = real_time_factor * truth.duration_s

    def figures(self, method: str) -> dict[str, Any]:
        """Over all items."""
        return figures(Tally.pooled(self._tallies[method].values()))

    def text(self) -> str:
        """A line per item for one method, and a line per method for several."""
        [(method, items), *others] = self._tallies.items()
        rows = {name: figures(result) for name, result in items.items()}
        if others:
            rows = {method: self.figures(method) for method in self._tallies}
        elif len(items) > 1:
            rows["all"] = self.figures(method)
        rules = f"gate {self._rules.gate_deg:g}°, collar {self._rules.collar_s:g} s"
        lines = [f"talktrack {version('talktrack')}: {len(items)} recording(s), {rules}"]
        lines += [f"{name}: {note}" for name, notes in self._notes.items() for note in notes]
        lines += ["", printing.tables(rows)]
        lines += [f"{name}: {json.dumps(s.differences())}" for name, s in self._settings.items()]
        return "\n".join(lines).rstrip()

    def json(self) -> str:
        """Everything, with null for what could not be measured."""
        methods = {
            method: {
                "settings": self._settings[method].model_dump() if self._settings else None,
                "all": _nulled(self.figures(method)),
                "recordings": {
                    name: _nulled(figures(result)) | self._by_talker(name, result)
                    for name, result in items.items()
                },
            }
            for method, items in self._tallies.items()
        }
        document = {"version": version("talktrack"), **asdict(self._rules), "notes": self._notes}
        return json.dumps(document | {"methods": methods}, indent=1, allow_nan=False)

    def _truth(self, item: Item, array: MicrophoneArray | None) -> Truth:
        if item.name not in self._truths:
            truth = item.read_truth()
            self._truths[item.name] = truth = truth.folded_for(array) if array else truth
            if truth.note:
                self._notes[item.name].append(truth.note)
            if unknown := np.isnan(truth.azimuth_deg).any(axis=1).mean():
                note = f"for {unknown:.0%} of the time a place is unknown, and no claim is false"
                self._notes[item.name].append(note)
        return self._truths[item.name]

    def _score(self, item: Item, method: str, truth: Truth, rows: Records) -> Tally:
        result = tally(Matching(truth, in_force(rows, truth.times_s), self._rules))
        self._tallies[method][item.name] = result
        if self._plot:
            self._plot.draw(f"{item.name}: {method}", rows, truth.duration_s, truth)
        return result

    def _by_talker(self, name: str, result: Tally) -> dict[str, Any]:
        rates = zip(
            self._truths[name].talkers, result.samples["d_r"], result.samples["t_r"], strict=True
        )
        return {
            "talkers": {t: _nulled({"d_r_pct": 100 * d, "t_r_pct": 100 * r}) for t, d, r in rates}
        }


def _nulled(measures: dict[str, Any]) -> dict[str, Any]:
    return {
        name: None if math.isnan(value) else round(value, 5) for name, value in measures.items()
    }
