"""Score `diarize` on one channel with pyannote.metrics, beside its peers.

    python benchmarks/speakers/channel.py CONVERSATIONS_DIR ... [--peers PYTHON]
        [--neural] [--embedding FILE.onnx] [--sherpa PYTHON]

A folder holds NAME.flac and NAME.rttm, as tuning/make_conversations.py makes them. The PYTHON of
--peers can import resemblyzer and pyAudioAnalysis. That of --sherpa can import sherpa_onnx and
onnx, and is given the same two networks as talktrack.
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
from talktrack.diarization.networks import load_networks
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


def ours(path: Path, turns: list[Turn], settings: talktrack.Settings) -> dict:
    started_s = time.process_time()
    found = talktrack.diarize(path, settings=settings).turns
    cpu_s = time.process_time() - started_s
    given = label_turns(path, turns) if settings.speakers.neural == "off" else None
    return {"found": found, "given": given, "cpu_s": cpu_s}


def report(name: str, results: list[dict], cases: list[tuple[Path, Annotation, list]]) -> None:
    given, found = DiarizationErrorRate(skip_overlap=True), DiarizationErrorRate(2 * COLLAR_S)
    miscounts, audio_s = [], 0
    for result, (path, reference, turns) in zip(results, cases, strict=True):
        audio_s += (duration_s := soundfile.info(path).duration)
        whole = Timeline([Segment(0, duration_s)])
        found(reference, hypothesis := annotation(result["found"]), uem=whole)
        if result["given"]:
            known = reference.crop(annotation(turns).get_timeline())
            given(known, annotation(result["given"]), uem=whole)
        miscounts.append(len(hypothesis.labels()) - len(reference.labels()))
    parts = [
        found[key] / found["total"] for key in ("missed detection", "false alarm", "confusion")
    ]
    speaker_error = f"{given['confusion'] / given['total']:6.1%}" if given["total"] else "     -"
    print(
        f"{name:16} speaker error {speaker_error}  DER {abs(found):6.1%}"
        " (missed {:.1%}, false {:.1%}, confused {:.1%})".format(*parts),
        f" count right {np.mean(np.equal(miscounts, 0)):.0%}, off by {np.mean(miscounts):+.1f}",
        f" CPU s per audio s {sum(result['cpu_s'] for result in results) / audio_s:.4f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--peers", type=Path, metavar="PYTHON")
    parser.add_argument("--neural", action="store_true", help="also with the segmentation alone")
    parser.add_argument("--embedding", help="also with both networks")
    parser.add_argument("--sherpa", type=Path, metavar="PYTHON", help="needs --embedding")
    arguments = parser.parse_args()
    ways = {"built in": {"neural": "off"}}
    if arguments.neural:
        ways["segmentation"] = {"neural": "on"}
    if arguments.embedding:
        ways["both networks"] = {"neural": "on", "embedding": arguments.embedding}
    ways = {name: talktrack.Settings(speakers=values) for name, values in ways.items()}
    peers = [(arguments.peers, name) for name in ("resemblyzer", "pyaudioanalysis")]
    if arguments.sherpa:
        files = load_networks(ways["both networks"].speakers).files
        peers.append((arguments.sherpa, "sherpa-onnx", *files))
    for folder in arguments.folders:
        cases = []
        for path in sorted(folder.glob("*.flac")):
            [reference] = load_rttm(path.with_suffix(".rttm")).values()
            cases.append((path, reference, true_turns(reference)))
        print(f"{folder.name}: {len(cases)} recordings")
        for name, settings in ways.items():
            talktrack.diarize(cases[0][0], settings=settings)  # no compiling or loading is timed
            report(name, [ours(path, turns, settings) for path, _, turns in cases], cases)
        jobs = json.dumps([(str(path), [t[:2] for t in turns]) for path, _, turns in cases])
        for python, peer, *files in filter(all, peers):
            command = [python, Path(__file__).with_name("peers.py"), peer, *files]
            printed = subprocess.check_output(command, input=jobs, text=True)
            report(peer, json.loads(printed.splitlines()[-1]), cases)


if __name__ == "__main__":
    sys.exit(main())
