"""Score who spoke when around an array: live from `track`, and from `diarize --array`.

    python benchmarks/speakers/meetings.py SCENES_DIR ...

The live figures are `evaluate`'s. The diarization error rate is pyannote's, with overlap scored.
"""

import sys
from pathlib import Path

import numpy as np
from channel import COLLAR_S, annotation
from pyannote.core import Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

import talktrack
from talktrack.evaluation.corpus import find_items
from talktrack.evaluation.report import Report
from talktrack.evaluation.truth import TICK_S

for folder in map(Path, sys.argv[1:]):
    report, rate, miscounts = Report(), DiarizationErrorRate(2 * COLLAR_S), []
    for item in find_items(folder):
        report.run_method(item, "live", talktrack.Settings())
        truth = item.read_truth()
        reference = annotation(
            (start * TICK_S, stop * TICK_S, name)
            for name, speaking in zip(truth.talkers, truth.speaking.T, strict=True)
            for start, stop in np.flatnonzero(np.diff(speaking, prepend=0, append=0)).reshape(-1, 2)
        )
        found = annotation(talktrack.diarize(item.audio, item.array).turns)
        rate(reference, found, uem=Timeline([Segment(0, truth.duration_s)]))
        miscounts.append(len(found.labels()) - len(reference.labels()))
    live = report.figures("live")
    print(
        f"{folder.name}: confusion {live['confusion_pct']:.1f}%,",
        f"live {live['live_confusion_pct']:.1f}%;",
        f"DER {abs(rate):.1%}, confused {rate['confusion'] / rate['total']:.1%},",
        f"count right {np.mean(np.equal(miscounts, 0)):.0%}",
        flush=True,
    )
