"""`diarize` and `train-speakers`, as users run them."""

import csv
import itertools

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from signals import RATE, voice

import talktrack
from talktrack import demo
from talktrack.audio.mono import read_mono
from talktrack.diarization.refinement import viterbi
from talktrack.diarization.result import Diarization
from talktrack.evaluation.truth import TICK_S, bridge_pauses, read_truth_csv
from talktrack.results import Turn
from talktrack.speakers.model import load_model
from talktrack.speakers.training.people import read_person


def annotation(turns):
    result = Annotation()
    for number, (start_s, end_s, speaker, *_) in enumerate(turns):
        result[Segment(start_s, end_s), number] = str(speaker)
    return result


def error_rate(reference, rttm):
    [found] = load_rttm(rttm).values()
    return DiarizationErrorRate(collar=0.5)(reference, found, uem=Timeline([Segment(0, 999)]))


def assemble(signals, gaps_s=(0.8, 0, 0.3)):
    """Each of `signals` is a name and its turn. Returns the audio and the reference."""
    parts, turns = [], []
    for (name, signal), gap_s in zip(signals, itertools.cycle(gaps_s)):
        parts += [np.zeros(round(gap_s * RATE)), 0.03 * signal / signal.std()]
        end_s = sum(map(len, parts)) / RATE
        turns.append((end_s - len(signal) / RATE, end_s, name))
    audio = np.concatenate([*parts, np.zeros(RATE)])
    return audio + 3e-4 * np.random.default_rng(0).standard_normal(len(audio)), annotation(turns)


@pytest.fixture(scope="module")
def talk():
    return assemble([(hz, voice(4, n, hz)) for n, hz in enumerate([110, 240] * 3)])


@pytest.fixture
def wav(talk, tmp_path):
    soundfile.write(path := tmp_path / "café talk.wav", talk[0], RATE)
    return path


def test_one_channel_gives_rttm_a_summary_and_a_plot(run, talk, wav, tmp_path):
    rttm, summary, plot = (tmp_path / name for name in ("a.rttm", "a.csv", "a.png"))
    result = run("diarize", wav, "--out", rttm, "--summary", summary, "--plot", plot)
    assert error_rate(talk[1], rttm) < 0.02
    assert list(load_rttm(rttm)) == ["café_talk"]
    rows = list(csv.DictReader(summary.read_text().splitlines()))
    assert [(row["speaker"], row["turns"]) for row in rows] == [
        ("speaker1", "3"),
        ("speaker2", "3"),
    ]
    assert [float(row["talk_s"]) for row in rows] == pytest.approx([12, 12], abs=0.5)
    assert "speaker2" in result.stderr
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert run("diarize", wav).stdout == rttm.read_text("utf-8")


@pytest.mark.parametrize(
    "form", ["8 kHz", "44.1 kHz stereo", "quiet", "muted", "NaN", "offset", "inverted"]
)
def test_the_form_of_the_file_does_not_matter(run, talk, tmp_path, form):
    audio, rate = talk[0].copy(), {"8 kHz": 8000, "44.1 kHz stereo": 44100}.get(form, RATE)
    audio[: RATE // 2] *= {"muted": 0, "NaN": np.nan}.get(form, 1)
    audio = soxr.resample(audio, RATE, rate) if rate != RATE else audio
    audio = audio * (0.01 if form == "quiet" else 1) + 0.2 * (form == "offset")
    audio = np.c_[audio, audio / 2] if "stereo" in form else audio
    audio = np.c_[audio, -audio] if form == "inverted" else audio
    soundfile.write(tmp_path / "a.wav", audio, rate, "FLOAT")
    run("diarize", tmp_path / "a.wav", "--out", tmp_path)
    assert error_rate(talk[1], tmp_path / "a.rttm") < 0.03


def talk_s(audio, tmp_path):
    soundfile.write(tmp_path / "a.wav", audio, RATE, "FLOAT")
    return [row.talk_s for row in talktrack.diarize(tmp_path / "a.wav").talk_times()]


def beep(kind, duration_s=0.25):
    """At -6 dBFS."""
    sine = np.sin(2 * np.pi * 440 * np.arange(duration_s * RATE) / RATE)
    bang = np.random.default_rng(0).uniform(-1, 1, len(sine))
    return 0.5 * {"sine": sine, "buzz": np.sign(sine), "bang": bang}[kind]


@pytest.mark.parametrize("kind", ["sine", "buzz", "bang"])
def test_a_loud_burst_hides_no_speech(talk, tmp_path, kind):
    audio = talk[0] / 10
    audio[7 * RATE :][: RATE // 4] += beep(kind)
    assert sum(talk_s(audio, tmp_path)) == pytest.approx(24, abs=0.8)


def test_a_beep_is_nobody(talk, tmp_path):
    audio = np.r_[talk[0][: RATE // 2], beep("sine", 2), talk[0]]
    assert talk_s(audio, tmp_path) == pytest.approx([12, 12], abs=0.5)


@pytest.mark.parametrize("quieter_db", [25, 40])
def test_a_quiet_person_is_found(tmp_path, quieter_db):
    gains = [1, 10 ** (-quieter_db / 20)] * 3
    turns = [gain * voice(4, n, [110, 240][n % 2]) for n, gain in enumerate(gains)]
    audio = np.concatenate([np.r_[np.zeros(RATE // 2), turn] for turn in turns])
    audio += 1e-5 * np.random.default_rng(0).standard_normal(len(audio))
    assert talk_s(audio, tmp_path) == pytest.approx([12, 12], abs=0.7)


def test_a_beep_in_a_real_meeting_hides_no_speech(shared, tmp_path):
    audio = soundfile.read(shared / "conversations/ami_dev00.flac")[0]
    plain_s = sum(talk_s(audio, tmp_path))
    audio[17 * RATE :][: RATE // 4] += beep("sine")
    assert sum(talk_s(audio, tmp_path)) == pytest.approx(plain_s, abs=0.5)


def test_a_burst_does_not_gate_a_voice_in_training(tmp_path):
    speech = np.r_[voice(9) / 20, np.zeros(RATE // 10)]
    soundfile.write(tmp_path / "a.wav", speech, RATE, "FLOAT")
    soundfile.write(tmp_path / "b.wav", np.r_[speech, beep("sine", 1)], RATE, "FLOAT")
    plain, beeped = (read_person([tmp_path / name], 16) for name in ("a.wav", "b.wav"))
    assert beeped.speech[: 8 * RATE] == pytest.approx(plain.speech[: 8 * RATE], abs=1e-5)
    assert beeped.spectrum == pytest.approx(plain.spectrum, abs=0.1)


@pytest.mark.parametrize("duration_s", [1, 5])
@pytest.mark.parametrize("options", [(), ("--array", "uca:8:0.1")])
def test_a_file_of_zeros_is_named(run, tmp_path, options, duration_s):
    soundfile.write(tmp_path / "a.wav", np.zeros((duration_s * RATE, 8)), RATE)
    assert run("diarize", tmp_path / "a.wav", *options).stderr.count("only zeros") == 1


def test_real_voices(run, shared, tmp_path):
    rng, signals = np.random.default_rng(0), []
    folders = sorted((shared / "speech/librispeech-test-other").iterdir())[:4]
    for turn, folder in itertools.product(range(4), folders):
        signal = np.concatenate(list(read_mono(sorted(folder.iterdir())[turn], RATE)))
        signals.append((folder.name, signal[RATE // 2 :][: round(rng.uniform(2, 6) * RATE)]))
    audio, turns = assemble(signals)
    # Readers pause for a second or more. As in the simulator's truth, that is no speech.
    tick = round(TICK_S * RATE)
    powers = (audio[: len(audio) // tick * tick].reshape(-1, tick) ** 2).mean(axis=1)
    speaking = bridge_pauses(powers > np.percentile(powers, 95) / 1000)
    edges_s = TICK_S * np.flatnonzero(np.diff(speaking, prepend=0, append=0)).reshape(-1, 2)
    reference = turns.crop(Timeline([Segment(*edges) for edges in edges_s]))
    soundfile.write(tmp_path / "a.wav", audio, RATE)
    run("diarize", tmp_path / "a.wav", "--out", tmp_path)
    assert error_rate(reference, tmp_path / "a.rttm") < 0.15


def test_people_are_known_from_one_part_of_a_long_recording_to_the_next(wav, monkeypatch):
    monkeypatch.setattr("talktrack.diarization.channel._PART_S", 7.0)
    assert [turn.speaker_id for turn in talktrack.diarize(wav).turns] == [1, 2] * 3


@pytest.mark.parametrize("count", [1, 3])
def test_a_known_number_of_speakers(wav, count):
    assert len(talktrack.diarize(wav, speakers=count).speakers) == count


@pytest.mark.parametrize("kind", ["empty", "a sample", "silence", "noise", "knocks"])
def test_no_speech_gives_no_turn_and_says_so(run, tmp_path, kind):
    noise = 0.01 * np.random.default_rng(0).standard_normal(5 * RATE)
    knocks = noise * (1 + 30 * np.exp(-(np.arange(len(noise)) % 9000) / 300))
    sounds = {"empty": noise[:0], "a sample": noise[:1], "silence": 0 * noise, "noise": noise}
    soundfile.write(tmp_path / "a.wav", sounds.get(kind, knocks), RATE)
    result = run("diarize", tmp_path / "a.wav", "--plot", tmp_path, "--summary", tmp_path)
    assert (result.returncode, result.stdout) == (0, "")
    assert "no speech" in result.stderr
    assert [path.name for path in tmp_path.glob("*.csv")] == ["a.summary.csv"]


def test_with_an_array_overlap_is_marked_and_each_speakers_audio_written(run, tmp_path):
    command = (
        "diarize",
        demo.AUDIO,
        "--array",
        demo.ARRAY,
        "--out",
        tmp_path,
        "--audio-dir",
        tmp_path,
    )
    run(*command)
    truth = read_truth_csv(demo.AUDIO.with_suffix(".truth.csv"))
    reference = annotation(
        (start * TICK_S, stop * TICK_S, name)
        for name, speaking in zip(truth.talkers, truth.speaking.T, strict=True)
        for start, stop in np.flatnonzero(np.diff(speaking, prepend=0, append=0)).reshape(-1, 2)
    )
    assert error_rate(reference, tmp_path / "meeting.rttm") < 0.06
    found = load_rttm(tmp_path / "meeting.rttm")["meeting"]
    overlap_s = reference.get_overlap().duration()
    assert found.get_overlap().duration() == pytest.approx(overlap_s, rel=0.2)
    for name in found.labels():
        audio, rate = soundfile.read(tmp_path / f"meeting.{name}.wav")
        assert (rate, len(audio)) == (RATE, soundfile.info(demo.AUDIO).frames)
        own = [
            audio[round(s.start * RATE) : round(s.end * RATE)] for s in found.label_timeline(name)
        ]
        assert (np.concatenate(own) ** 2).sum() > 0.97 * (audio**2).sum() > 0
    assert "Skipped" in run(*command).stderr
    (tmp_path / "meeting.speaker2.wav").unlink()
    run(*command)
    assert len(list(tmp_path.glob("*.wav"))) == 3
    run(*command, "--speakers", 2)
    assert len(list(tmp_path.glob("*.wav"))) == 2


def test_an_ignored_sector_has_no_speaker(run):
    rttm = run("diarize", demo.AUDIO, "--array", demo.ARRAY, "--ignore=-100:-40").stdout
    rows = [line.split() for line in rttm.splitlines()]
    assert {row[7] for row in rows} == {"speaker1", "speaker2"}
    assert float(rows[0][3]) > 4.5  # the person in that sector speaks first


def test_reflections_make_no_speaker(shared):
    found = talktrack.diarize(shared / "av163/seq11-1p-0100", talktrack.load_array("av163"))
    assert len(found.speakers) == 1


def test_one_bad_input_does_not_stop_the_rest(run, wav, tmp_path):
    (bad := tmp_path / "bad.wav").write_text("no audio")
    result = run("diarize", bad, wav, "--out", tmp_path / "out", "--plot", tmp_path / "out")
    assert result.returncode == 2
    assert "bad.wav" in result.stderr
    assert sorted(path.name for path in tmp_path.glob("out/[!.]*")) == [
        "café talk.png",
        "café talk.rttm",
    ]


def test_a_rerun_notices_another_model_under_the_same_name(run, wav, tmp_path):
    model, path = load_model(), tmp_path / "own.npz"
    command = "diarize", wav, "--speaker-model", path, "--out", tmp_path / "out"
    model.save(path)
    run(*command)
    assert "Skipped" in run(*command).stderr
    model._replace(common=2 * model.common).save(path)
    assert "speaker1" in run(*command).stderr


def test_mistakes(refused, wav, tmp_path):
    assert "--array" in refused("diarize", wav, "--audio-dir", tmp_path)
    assert "--plot" in refused("diarize", wav, "--plot", tmp_path / "a.doc")
    assert "no speaker model" in refused("diarize", wav, "--speaker-model", wav)
    assert "equal to 100" in refused("diarize", wav, "--speakers", 1000)
    assert "--array" in refused("diarize", tmp_path)
    assert "found 0 speakers" in refused("train-speakers", tmp_path, "--out", tmp_path / "m.npz")
    assert ".npz" in refused("train-speakers", tmp_path, "--out", wav)


turn = st.tuples(st.integers(0, 40), st.integers(1, 15), st.integers(5, 8))


@given(st.lists(turn, min_size=1, max_size=12))
def test_talk_times_and_overlaps_are_pyannotes(drawn):
    turns = [Turn(start, start + length, speaker) for start, length, speaker in drawn]
    found = Diarization.of(turns, 60, 0)
    reference = annotation(found.turns)
    expected = annotation(turns).support()
    assert DiarizationErrorRate()(expected, reference, uem=Timeline([Segment(0, 60)])) == 0
    overlap = reference.get_overlap()
    assert sum(end - start for start, end in found.overlaps()) == overlap.duration()
    for speaker, row in zip(found.speakers, found.talk_times(), strict=True):
        own = reference.label_timeline(str(speaker))
        assert (row.talk_s, row.overlap_s) == (own.duration(), own.crop(overlap).duration())


@pytest.mark.parametrize(("track_id", "ends_s"), [(1, [4, 3]), (3, [2, 3, 4]), (None, [2, 3, 4])])
def test_a_pause_in_which_another_begins_is_joined_only_within_one_track(track_id, ends_s):
    turns = [Turn(0, 2, 1, track_id and 1), Turn(2.1, 3, 2, 2), Turn(2.2, 4, 1, track_id)]
    assert [turn.end_s for turn in Diarization.of(turns, 5, 0.3).turns] == ends_s


@given(st.integers(0, 10**6))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    scores, costs = rng.standard_normal((6, 3), np.float32), rng.random(6)

    def total(path):
        return scores[range(6), path].sum() - costs[1:] @ (np.diff(path) != 0)

    assert tuple(viterbi(scores, costs)) == max(itertools.product(range(3), repeat=6), key=total)


def test_folders_without_speech_train_nothing(refused, tmp_path):
    for person in range(16):
        (tmp_path / str(person)).mkdir()
        hiss = 0.01 * np.random.default_rng(person).standard_normal(5 * RATE)
        soundfile.write(tmp_path / f"{person}/take.wav", hiss, RATE)
    assert "too little" in refused(
        "train-speakers", tmp_path, "--out", tmp_path / "a.npz", "--rooms", 4
    )
    assert not list(tmp_path.glob("*.npz"))


def test_a_model_trained_from_folders_tells_new_voices_apart(run, refused, talk, wav, tmp_path):
    for person in range(16):
        (folder := tmp_path / "people" / f"person {person}").mkdir(parents=True)
        soundfile.write(folder / "take.flac", voice(8, 100 + person, 85 * 1.085**person), RATE)
    (tmp_path / "people/notes.txt").write_text("no audio")
    model = tmp_path / "own.npz"
    assert run("train-speakers", tmp_path / "people", "--out", model, "--rooms", 4).returncode == 0
    assert load_model(model).try_out() != load_model().try_out()
    run("diarize", wav, "--speaker-model", model, "--speakers", 2, "--out", tmp_path / "a.rttm")
    assert error_rate(talk[1], tmp_path / "a.rttm") < 0.05
    soundfile.write(folder / "take.flac", voice(1), RATE)
    assert "person 15 holds too little" in refused(
        "train-speakers", tmp_path / "people", "--out", model
    )
    assert load_model(model)
