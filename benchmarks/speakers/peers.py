"""Run a peer for channel.py, in the peer's own Python. Jobs come as JSON on stdin.

Resemblyzer only embeds, so the rest is the usual recipe: WebRTC's speech detector, windows of
1.6 s, and average-linkage clustering on the cosine distance. Its two thresholds are the best
on conversations of the held-out `train` speakers.
"""

import json
import sys
import tempfile
import time
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile
from scipy import ndimage
from scipy.cluster.hierarchy import fclusterdata

RATE = 16000
TURN_THRESHOLD, WINDOW_THRESHOLD = 0.19, 0.37
TICK_S = 0.03
SHERPA_NOTES = {
    "segmentation": {
        "sample_rate": RATE,
        "window_size": 10 * RATE,
        "receptive_field_size": 991,
        "receptive_field_shift": 270,
        "num_speakers": 3,
        "powerset_max_classes": 2,
        "num_classes": 7,
    },
    "embedding": {
        "framework": "3d-speaker",
        "language": "Chinese-English",
        "sample_rate": RATE,
        "output_dim": 192,
        "normalize_samples": 1,
        "feature_normalize_type": "global-mean",
    },
}


@cache
def encoder():
    import torch
    from resemblyzer import VoiceEncoder

    torch.set_num_threads(1)
    return VoiceEncoder("cpu", verbose=False)


def clusters(embeddings, threshold: float) -> list[int]:
    if len(embeddings) < 2:
        return [1] * len(embeddings)
    return fclusterdata(embeddings, threshold, "distance", "cosine", method="average").tolist()


def as_turns(labels, step_s: float) -> list[tuple[float, float, int]]:
    """A negative label is silence."""
    runs = [
        (label, [at for at, _ in run]) for label, run in groupby(enumerate(labels), lambda x: x[1])
    ]
    return [(at[0] * step_s, (at[-1] + 1) * step_s, int(label)) for label, at in runs if label >= 0]


def speech_ticks(audio: np.ndarray) -> np.ndarray:
    import webrtcvad

    detector, size = webrtcvad.Vad(2), round(TICK_S * RATE)
    pcm = (np.clip(audio, -1, 1) * 32767).astype("<i2")[: len(audio) // size * size]
    speech = [detector.is_speech(tick.tobytes(), RATE) for tick in pcm.reshape(-1, size)]
    return ndimage.binary_closing(ndimage.binary_opening(speech, np.ones(4)), np.ones(20))


def embed_windows(audio: np.ndarray):
    """Which ticks have speech, and the middle tick and the embedding of each window of speech."""
    speech = speech_ticks(audio)
    _, embeddings, spans = encoder().embed_utterance(audio, return_partials=True, rate=2)
    ticks = np.array([[span.start, span.stop] for span in spans]) // round(TICK_S * RATE)
    kept = [speech[start:stop].mean() > 0.5 for start, stop in ticks]
    return speech, ticks[kept].mean(axis=1), embeddings[kept]


def label_windows(speech, middles, embeddings, threshold: float):
    if not len(middles):
        return []
    nearest = np.abs(np.arange(len(speech))[:, None] - middles).argmin(axis=1)
    return as_turns(
        np.where(speech, np.array(clusters(embeddings, threshold))[nearest], -1), TICK_S
    )


def embed_turns(audio: np.ndarray, turns: list):
    return [encoder().embed_utterance(audio[int(a * RATE) : int(b * RATE)]) for a, b in turns]


def read(path: str) -> np.ndarray:
    from resemblyzer.audio import normalize_volume

    return normalize_volume(soundfile.read(path, dtype="float32")[0], -30, increase_only=True)


def resemblyzer(path: str, turns: list) -> dict:
    audio, _ = read(path), encoder()
    started_s = time.process_time()
    found = label_windows(*embed_windows(audio), WINDOW_THRESHOLD)
    cpu_s = time.process_time() - started_s
    labels = clusters(embed_turns(audio, turns), TURN_THRESHOLD)
    given = [(*turn, label) for turn, label in zip(turns, labels, strict=True)]
    return {"found": found, "given": given, "cpu_s": cpu_s}


def pyaudioanalysis(path: str, turns: list) -> dict:
    """It labels silence too, so it gets the same speech detector. It takes no boundaries, so a
    given turn has its commonest label."""
    from pyAudioAnalysis.audioSegmentation import speaker_diarization

    audio, step_s = read(path), 0.1
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(wav := Path(folder) / "audio.wav", audio, RATE)
        started_s = time.process_time()
        try:
            labels = speaker_diarization(str(wav), 0, mid_step=step_s)[0].astype(int)
        except ValueError as error:
            print(f"{path} counts as one speaker, as the peer fails: {error}", file=sys.stderr)
            labels = np.zeros(1, int)
    speech = speech_ticks(audio)
    ticks = labels.take((np.arange(len(speech)) * TICK_S / step_s).astype(int), mode="clip")
    cpu_s = time.process_time() - started_s
    spans = [np.arange(int(a / TICK_S), int(b / TICK_S) + 1) for a, b in turns]
    commonest = [int(np.bincount(ticks.take(span, mode="clip")).argmax()) for span in spans]
    given = [(*turn, label) for turn, label in zip(turns, commonest, strict=True)]
    return {"found": as_turns(np.where(speech, ticks, -1), TICK_S), "given": given, "cpu_s": cpu_s}


@cache
def sherpa_diarizer():
    """With its default settings. It reads what it must know of a network from the file's notes."""
    import onnx
    import sherpa_onnx as sherpa

    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}.onnx" for name in SHERPA_NOTES]
        for source, path, notes in zip(sys.argv[2:], paths, SHERPA_NOTES.values(), strict=True):
            network = onnx.load(source)
            onnx.helper.set_model_props(network, {key: str(value) for key, value in notes.items()})
            onnx.save(network, path)
        pyannote = sherpa.OfflineSpeakerSegmentationPyannoteModelConfig(paths[0])
        config = sherpa.OfflineSpeakerDiarizationConfig(
            sherpa.OfflineSpeakerSegmentationModelConfig(pyannote),
            sherpa.SpeakerEmbeddingExtractorConfig(paths[1]),
            sherpa.FastClusteringConfig(),
        )
        return sherpa.OfflineSpeakerDiarization(config)


def sherpa_onnx(path: str, _turns: list) -> dict:
    audio, diarizer = soundfile.read(path, dtype="float32")[0], sherpa_diarizer()
    started_s = time.process_time()
    found = [(s.start, s.end, s.speaker) for s in diarizer.process(audio).sort_by_start_time()]
    return {"found": found, "given": None, "cpu_s": time.process_time() - started_s}


if __name__ == "__main__":
    peer = {peer.__name__: peer for peer in (resemblyzer, pyaudioanalysis, sherpa_onnx)}[
        sys.argv[1].replace("-", "_")
    ]
    print(json.dumps([peer(path, turns) for path, turns in json.load(sys.stdin)]))
