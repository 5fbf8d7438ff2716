"""Measures as text."""

import math
from collections.abc import Mapping
from typing import Any

GROUPS = {
    "Errors": {
        "error_pct": "error %",
        "miss_pct": "miss %",
        "false_pct": "false %",
        "false_s": "false s",
        "overlap_pct": "overlap %",
        "rmse_deg": "RMSE °",
        "onset_ms": "onset ms",
        "short_turns_pct": "short %",
        "within_2_std_pct": "in 2σ %",
        "ospa_deg": "OSPA °",
    },
    "Elevation, of the claims that are paired with a talker": {
        "elevation_bias_deg": "el bias °",
        "elevation_within_2_std_pct": "el in 2σ %",
    },
    "Identity": {
        "switches": "switches",
        "confusion_pct": "confusion %",
        "live_confusion_pct": "live conf %",
    },
    "Detection (thesis 2.3.2, 6.4.1); o_rN is over the ticks with N talkers": {
        "d_r_pct": "d_r %",
        "t_r_pct": "t_r %",
        "o_r1_pct": "o_r1 %",
        "o_r2_pct": "o_r2 %",
        "o_r3_pct": "o_r3 %",
        "precision_pct": "P %",
        "recall_pct": "R %",
        "f_pct": "F %",
        "real_time_factor": "real time",
    },
    "Angles (thesis 2.3.2, 7.1.2.5), against the nearest talker however far": {
        "p_s_pct": "p_s %",
        "sigma_deg": "σ °",
        "sigma_elevation_deg": "σ el °",
        "bias_deg": "bias °",
        "anomaly_pct": "anomaly %",
        "azimuth_rmse_deg": "az RMSE",
        "elevation_rmse_deg": "el RMSE",
        "doa_rmse_deg": "DOA RMSE",
    },
}
_LONGEST_LABEL = 28


def tables(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """A table for each group of measures, with a line for each of `rows`."""
    lines, labels = [], list(rows)
    if max(map(len, labels)) > _LONGEST_LABEL:
        lines = [f"#{number}  {label}" for number, label in enumerate(labels, 1)] + [""]
        labels = [f"#{number}" for number in range(1, len(rows) + 1)]
    for title, columns in GROUPS.items():
        cells = [["", *columns.values()]] + [
            [label, *(_cell(name, row[name]) for name in columns)]
            for label, row in zip(labels, rows.values(), strict=True)
        ]
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines.append(title)
        lines += [
            "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells
        ]
        lines.append("")
    return "\n".join(lines)


def _cell(name: str, value: float) -> str:
    decimals = {"switches": 0, "onset_ms": 0, "real_time_factor": 4}.get(
        name, 1 + name.endswith("deg")
    )
    return "-" if math.isnan(value) else f"{value:.{decimals}f}"
