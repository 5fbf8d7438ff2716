"""Score `diarize` on one channel with pyannote.metrics, beside two peers.

    python benchmarks/speakers/channel.py CONVERSATIONS_DIR ... [--peers PYTHON]

A folder holds NAME.flac and NAME.rttm, as tuning/make_conversations.py makes them. PYTHON is one
that can import resemblyzer and pyAudioAnalysis.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate

import talktrack
from talktrack.diarization.channel import label_frames, read_channel
from talktrack.results import Turn
from talktrack.speakers.features import frames

COLLAR_S = 0.25
"""On each side of a boundary."""


def annotation(turns: Iterable[tuple]) -> Annotation:
    result = Annotation()
    for number, (start_s, end_s, speaker, *_) in enumerate(turns):
        result[Segment(start_s, end_s), number] = str(speaker)
    return result


def true_turns(reference: Annotation) -> list[Turn]:
    """With the pauses inside a turn, and without the times of overlap."""
    turns: list[Turn] = []
    for segment, _, name in reference.extrude(reference.get_overlap()).itertracks(yield_label=True):
        if turns and turns[-1].speaker_id == name:
            turns[-1] = turns[-1]._replace(end_s=segment.end)
        elif segment.duration > 0.1:
            turns.append(Turn(segment.start, segment.end, name))
    return turns


def label_turns(path: Path, turns: list[Turn]) -> list[Turn]:
    """The paper's own task: give speakers to turns whose boundaries are known."""
    heard, settings = read_channel(path), talktrack.Settings().speakers
    spans = [np.arange(len(heard.power))[frames(t.start_s) : frames(t.end_s) + 1] for t in turns]
    spans = [span[heard.sounding[span]] if heard.sounding[span].any() else span for span in spans]
    cuts = np.cumsum([0, *map(len, spans)]).tolist()
    labels = label_frames(heard.features, np.concatenate(spans), cuts, settings)
    return [t._replace(speaker_id=int(labels[cut])) for t, cut in zip(turns, cuts, strict=False)]


def ours(path: Path, turns: list[Turn]) -> dict:
    started_s = time.process_time()
    found = talktrack.diarize(path).turns
    cpu_s = time.process_time() - started_s
    given = label_turns(path, turns)
    return {"found": found, "given": given, "cpu_s": cpu_s}


def report(name: str, results: list[dict], cases: list[tuple[Path, Annotation, list]]) -> None:
    given, found = DiarizationErrorRate(skip_overlap=True), DiarizationErrorRate(2 * COLLAR_S)
    miscounts, audio_s = [], 0
    for result, (path, reference, turns) in zip(results, cases, strict=True):
        audio_s += (duration_s := soundfile.info(path).duration)
        whole = Timeline([Segment(0, duration_s)])
        found(reference, hypothesis := annotation(result["found"]), uem=whole)
        given(
            reference.crop(annotation(turns).get_timeline()), annotation(result["given"]), uem=whole
        )
        miscounts.append(len(hypothesis.labels()) - len(reference.labels()))
    parts = [
        found[key] / found["total"] for key in ("missed detection", "false alarm", "confusion")
    ]
    print(
        f"{name:16} speaker error {given['confusion'] / given['total']:6.1%}  DER {abs(found):6.1%}"
        " (missed {:.1%}, false {:.1%}, confused {:.1%})".format(*parts),
        f" count right {np.mean(np.equal(miscounts, 0)):.0%}, off by {np.mean(miscounts):+.1f}",
        f" CPU s per audio s {sum(result['cpu_s'] for result in results) / audio_s:.4f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--peers", type=Path, metavar="PYTHON")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        cases = []
        for path in sorted(folder.glob("*.flac")):
            [reference] = load_rttm(path.with_suffix(".rttm")).values()
            cases.append((path, reference, true_turns(reference)))
        print(f"{folder.name}: {len(cases)} recordings")
        talktrack.diarize(cases[0][0])  # so that no compiling is timed
        report("talktrack", [ours(path, turns) for path, _, turns in cases], cases)
        jobs = json.dumps([(str(path), [t[:2] for t in turns]) for path, _, turns in cases])
        for peer in ("resemblyzer", "pyaudioanalysis") if arguments.peers else ():
            command = [arguments.peers, Path(__file__).with_name("peers.py"), peer]
            printed = subprocess.check_output(command, input=jobs, text=True)
            report(peer, json.loads(printed.splitlines()[-1]), cases)


if __name__ == "__main__":
    sys.exit(main())
