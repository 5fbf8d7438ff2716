"""One-channel `diarize` with the pretrained networks. The segmentation comes from the hub."""

import itertools
import os
import socket
import subprocess
import sys
from pathlib import Path

import kaldi_native_fbank
import numpy as np
import onnx
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from signals import RATE
from test_diarize import annotation

import talktrack
from talktrack import demo
from talktrack.audio.mono import read_mono
from talktrack.diarization.local_speakers import LENGTH, STEP, LocalSpeakers
from talktrack.diarization.networks import NO_NEURAL, load_networks
from talktrack.evaluation.truth import TICK_S, read_truth_csv
from talktrack.neural import filterbank
from talktrack.neural.windows import Windows
from talktrack.settings.speakers import SpeakerSettings
from talktrack.speakers.channel import power_spectra
from talktrack.speakers.features import CONTEXT, HOP_S
from talktrack.speakers.model import BUNDLED

GIVE_UP = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
TRUTH = read_truth_csv(demo.TRUTH)


@pytest.fixture(autouse=True)
def _as_users_have_it(monkeypatch):
    monkeypatch.delenv(NO_NEURAL)


@pytest.fixture(scope="module")
def segmentation():
    try:
        return load_networks(SpeakerSettings(neural="on")).files[0]
    except talktrack.InputError as error:
        GIVE_UP(str(error))


@pytest.fixture(scope="module")
def embedding(segmentation):
    path = Path(sys.prefix, "campplus.onnx")
    return path if path.exists() else GIVE_UP("make .venv/campplus.onnx first")


@pytest.fixture(scope="module")
def brief(meeting, tmp_path_factory):
    """One talker, and then another."""
    soundfile.write(path := tmp_path_factory.mktemp("a") / "a.wav", meeting[: 8 * RATE, 0], RATE)
    return path


def diarize(audio, folder, embedding="", rate=RATE, speakers=None):
    soundfile.write(folder / "a.wav", audio, rate, "FLOAT")
    settings = talktrack.Settings(speakers={"embedding": str(embedding)})
    return talktrack.diarize(folder / "a.wav", settings=settings, speakers=speakers)


def reader(folder):
    return np.concatenate([b for file in sorted(folder.iterdir()) for b in read_mono(file, RATE)])


def test_the_filterbank_is_kaldis(meeting):
    samples, options = meeting[RATE : 3 * RATE, 0], kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    kaldi = kaldi_native_fbank.OnlineFbank(options)
    kaldi.accept_waveform(RATE, (2**15 * samples).tolist())
    expected = np.array([kaldi.get_frame(n) for n in range(kaldi.num_frames_ready)])
    found = filterbank.log_mel(Windows(filterbank.FRAME, filterbank.HOP).push(2**15 * samples))
    assert np.abs(found - expected).max() < 0.01


@given(st.lists(st.integers(0, 40), max_size=6))
def test_windows_do_not_depend_on_the_blocks(cuts):
    windows = Windows(7, 3)
    found = np.vstack([windows.push(block) for block in np.split(np.arange(40), sorted(cuts))])
    assert found.tolist() == [list(range(start, start + 7)) for start in range(0, 34, 3)]
    assert windows.held.tolist() == [36, 37, 38, 39]


def test_windows_agree_however_each_numbers_its_people():
    truth = np.repeat([0, 1, 2, 1, 4, 2], [100, 200, 200, 200, 100, 4 * STEP + LENGTH - 800])
    renamed = itertools.cycle([[0, 1, 2, 3, 4], [0, 3, 1, 2, 5], [0, 2, 3, 1, 6]])
    chances = [np.eye(7)[next(renamed)][truth[n * STEP :][:LENGTH]] for n in range(5)]
    local = LocalSpeakers(np.array(chances), len(truth))
    assert (local.counts().argmax(axis=1) == np.array([0, 1, 1, 1, 2])[truth]).all()
    numbers = np.flatnonzero(np.isin(truth, [1, 2]))
    assert numbers[local.changes(numbers)].tolist() == [300, 500, 800]
    links = local.links(numbers, [0, 200, 400, 600, len(numbers)])
    assert links([0], [1]) < -1 < 1 < links([0], [2])
    assert links([0, 2], [1, 3]) < -1
    heard = local.activity(numbers, truth[numbers], np.array([400, 750]))
    assert (heard > 0.1).tolist() == [[False, False, True], [False, True, True]]


@pytest.mark.usefixtures("segmentation")
def test_by_default_overlap_is_found_and_one_line_says_what_is_better(run, tmp_path):
    result = run("diarize", demo.AUDIO, "--out", tmp_path)
    assert result.stderr.count("--embedding") == 1
    found, ticks = load_rttm(tmp_path / "meeting.rttm")["meeting"], range(len(TRUTH.speaking))
    counts = np.array([len(found.get_timeline().overlapping(TICK_S * tick)) for tick in ticks])
    true_counts = np.minimum(TRUTH.speaking.sum(axis=1), 2)
    assert (counts == true_counts).mean() > 0.8
    assert (counts[true_counts == 2] == 2).mean() > 0.6


@pytest.mark.parametrize("form", ["plain", "8 kHz", "faint"])
def test_two_talkers_are_told_apart(embedding, meeting, tmp_path, form):
    audio, rate = meeting[: 8 * RATE, 0] * (1e-3 if form == "faint" else 1), RATE
    if form == "8 kHz":
        audio, rate = soxr.resample(audio, RATE, 8000), 8000
    turns = np.array([turn[:3] for turn in diarize(audio, tmp_path, embedding, rate).turns])
    assert turns == pytest.approx(np.array([[0.6, 4.4, 1], [5, 8, 2]]), abs=0.4)


@pytest.mark.parametrize("count", [1, 3])
def test_a_known_number_of_speakers(embedding, meeting, tmp_path, count):
    found = diarize(meeting[:, 0], tmp_path, embedding, speakers=count)
    assert len(found.speakers) == count


@pytest.mark.parametrize("samples", [0, 1, 5 * RATE])
@pytest.mark.parametrize("level", [0, 0.01])
def test_silence_and_noise_are_nobody(embedding, tmp_path, samples, level):
    noise = level * np.random.default_rng(0).standard_normal(samples)
    assert diarize(noise, tmp_path, embedding).turns == ()


def test_one_word_is_one_speaker(embedding, meeting, tmp_path):
    assert len(diarize(meeting[RATE // 2 :][: RATE // 2, 0], tmp_path, embedding).speakers) == 1


def test_real_voices_are_known_from_part_to_part(embedding, shared, tmp_path, monkeypatch):
    monkeypatch.setattr("talktrack.diarization.channel._PART_S", 15.0)
    folders = sorted((shared / "speech/librispeech-test-other").iterdir())[:4]
    voices, order = [reader(folder) for folder in folders], [0, 1, 2, 3, 1, 0, 3, 2, 0, 2, 1, 3]
    turns = [voices[who][4 * RATE * (n // 4) :][: 4 * RATE] for n, who in enumerate(order)]
    found = diarize(np.concatenate([turn / turn.std() for turn in turns]), tmp_path, embedding)
    truth = annotation((4 * n, 4 * n + 4, who) for n, who in enumerate(order))
    errors = DiarizationErrorRate(0.5)(
        truth, annotation(found.turns), detailed=True, uem=truth.get_timeline().support()
    )
    assert len(found.speakers) == 4
    assert errors["confusion"] < 0.02 * errors["total"]
    assert errors["missed detection"] < 0.2 * errors["total"]  # the readers' pauses


def test_a_monologue_has_one_speaker(embedding, shared, tmp_path):
    folder = min((shared / "speech/librispeech-test-other").iterdir())
    assert len(diarize(reader(folder)[: 60 * RATE], tmp_path, embedding).speakers) == 1


def test_voices_are_compared_by_the_built_in_model_until_they_are_embedded(embedding, meeting):
    model = load_networks(SpeakerSettings(embedding=str(embedding))).embedded
    plain, embedded = [], []
    for start_s in (0.7, 2.5, 5.5):
        samples = meeting[round(start_s * RATE) :][: round(1.8 * RATE), 0]
        power = np.vstack(list(power_spectra([samples]))[:1])
        plain.append(model.describe(power, np.ones(len(power) - 2 * CONTEXT, bool), HOP_S))
        bands = filterbank.log_mel(Windows(filterbank.FRAME, filterbank.HOP).push(samples))
        embedded.append(model.embed(plain[-1].statistics, bands))
    by_built_in = model.built_in.log_odds(plain[0].statistics, plain[2].statistics)
    assert model.log_odds(embedded[0], plain[2]) == by_built_in
    first, again, other = embedded
    assert model.log_odds(first, other) < -2 < 2 < model.log_odds(first, again)
    undone = model.merge(model.merge(first, other), other, -1)
    assert model.log_odds(undone, again) == pytest.approx(model.log_odds(first, again), abs=1e-3)
    assert model.merge(first, again, longest_s=1).embedded_s == pytest.approx(1)


def test_an_embedding_is_known_by_what_it_does(run, refused, embedding, brief, tmp_path):
    network = onnx.load(embedding)
    weights = [tensor for tensor in network.graph.initializer if len(tensor.dims) > 2]

    def change(tensor, how):
        values = how(onnx.numpy_helper.to_array(tensor)).astype(np.float32)
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))

    for tensor in weights:
        change(tensor, lambda values: values.astype(np.float16))
    onnx.save(network, tmp_path / "embedding.onnx")
    usual = run("diarize", brief, "--embedding", embedding).stdout
    assert run("diarize", brief, "--embedding", tmp_path).stdout == usual != ""
    rng = np.random.default_rng(0)
    for tensor in weights:  # as if it was trained on
        change(tensor, lambda values: values * rng.normal(1, 0.2, values.shape))
    onnx.save(network, tmp_path / "other.onnx")
    assert "calibrated" in refused("diarize", brief, "--embedding", tmp_path / "other.onnx")


def test_mistakes(refused, segmentation, embedding, brief, tmp_path):
    def message(*options):
        return refused("diarize", brief, *options)

    assert "calibrated" in message("--embedding", segmentation)
    assert "not pyannote's" in message("--segmentation", embedding)
    assert "no ONNX network" in message("--embedding", brief)
    assert "segmentation.onnx" in message("--segmentation", tmp_path)
    assert "hf:OWNER/MODEL/FILE" in message("--embedding", "hf:campplus")
    assert "one of the two" in message("--embedding", embedding, "--speaker-model", BUNDLED)
    assert "--no-neural" in message("--embedding", embedding, "--no-neural")
    assert "--array" in message("--embedding", embedding, "--array", "uca:8:0.1")


def test_a_rerun_notices_other_networks(run, embedding, brief, tmp_path):
    for options in (["--no-neural"], [], ["--embedding", embedding]):
        command = "diarize", brief, "--out", tmp_path, *options
        assert "speaker1" in run(*command).stderr
        assert "Skipped" in run(*command).stderr


def test_without_the_extra_one_line_says_so(run, refused, brief, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    result, plain = run("diarize", brief), run("diarize", brief, "--no-neural")
    assert result.stdout == plain.stdout != ""
    advice, *rest = result.stderr.splitlines()
    assert "neural extra" in advice
    assert "pip install" in advice
    assert rest == plain.stderr.splitlines()
    assert "Install the neural extra" in refused("diarize", brief, "--neural")


def test_without_a_network_what_is_at_hand_is_used(run, program, segmentation, brief, tmp_path):
    def offline(*options, **variables):
        with socket.socket() as hub:  # bound and not listening, it refuses
            hub.bind(("127.0.0.1", 0))
            variables["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.getsockname()[1]}"
            command, environment = [program, "diarize", brief, *options], os.environ | variables
            return subprocess.run(command, env=environment, capture_output=True, text=True)

    result = offline(HF_HUB_CACHE=str(tmp_path))
    assert result.stdout == run("diarize", brief, "--no-neural").stdout
    assert result.stderr.count("Only the built-in model is used: cannot download") == 1
    assert "Retry" not in result.stderr
    assert offline("--neural", HF_HUB_CACHE=str(tmp_path)).returncode == 2
    result = offline("--embedding", "hf:someone/voices/campplus.onnx")
    assert result.stdout == run("diarize", brief).stdout
    assert result.stderr.count("Voices are compared by the built-in model: cannot download") == 1
