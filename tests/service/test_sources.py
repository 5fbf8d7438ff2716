import struct
import subprocess
from itertools import islice

import numpy as np
import pytest
import scipy.io.wavfile
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from talktrack import Recording, load_array
from talktrack.audio import capture
from talktrack.audio.clock import SampleClock
from talktrack.audio.devices import Input, choose_input, explain
from talktrack.audio.pcm import Decoder, SampleFormat
from talktrack.audio.recorder import Recorder, wav_header
from talktrack.audio.replay import Replay
from talktrack.audio.sources import BACKLOG_S, Backlog, Block, Notice, gather
from talktrack.errors import InputError

SUBTYPES = {"s16le": "PCM_16", "s24le": "PCM_24", "s32le": "PCM_32", "f32le": "FLOAT"}


@pytest.mark.parametrize("name", SUBTYPES)
@given(cuts=st.lists(st.integers(0, 600), max_size=6))
def test_pcm_cut_anywhere_decodes_as_libsndfile_reads_it(name, cuts, tmp_path_factory):
    path, raw = tmp_path_factory.getbasetemp() / "pcm.raw", {"subtype": SUBTYPES[name]}
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, (50, 3)), 8000, **raw)
    expected = soundfile.read(path, dtype="float32", samplerate=8000, channels=3, **raw)[0]
    decoder, data, cuts = Decoder(SampleFormat(name), 3), path.read_bytes(), sorted(cuts)
    pieces = [decoder.decode(data[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert np.array_equal(np.concatenate(pieces), expected)


def test_a_full_backlog_drops_one_stretch_and_keeps_the_numbering():
    backlog, most, taken = Backlog(1000, 10), round(BACKLOG_S * 100), []
    for number in range(3 * most):
        backlog.offer(np.zeros((10, 2)), 10 * number)
        if number >= 2 * most:
            taken.append(backlog.take(0).first)
    assert taken[:most] == list(range(0, 10 * most, 10))
    rest = [block.first for block in iter(lambda: backlog.take(0), None)]
    assert rest[0] > 20 * most
    assert rest == list(range(rest[0], 30 * most, 10))


@given(st.lists(st.sampled_from(["block", "block", "loss", "notice"])), st.integers(1, 20))
def test_gathering_keeps_every_sample_at_its_number_and_notices_in_place(kinds, least):
    items, first = [], 0
    for kind in kinds:
        if kind == "block":
            items.append(Block(np.arange(first, first + 3.0)[:, None], first, 0.0))
        elif kind == "notice":
            items.append(Notice("running"))
        first += 3 * (kind != "notice")

    def flat(items):
        for item in items:
            yield from [item] if isinstance(item, Notice) else enumerate(item.samples, item.first)

    assert list(flat(gather(iter(items), lambda a, b: b - a >= least))) == list(flat(items))


def test_a_looped_replay_is_the_file_again_and_again_in_blocks_that_end_on_hops(tmp_path):
    audio = np.random.default_rng(0).uniform(-1, 1, (1000, 2)).astype("f4")
    soundfile.write(tmp_path / "a.wav", audio, 48000, "FLOAT")
    with Recording(tmp_path / "a.wav", load_array("uca:2:0.1")) as recording:
        _, *blocks = islice(Replay(recording, loop=True).start(64), 60)
    played = np.concatenate([block.samples for block in blocks])
    assert np.array_equal(played, np.tile(audio, (4, 1))[: len(played)])
    assert all(block.end % 64 == 0 or block.end % 1000 == 0 for block in blocks)
    assert all(round(48000 * block.position_s) == block.first % 1000 for block in blocks)


@pytest.mark.parametrize("flagged", [True, False])
@pytest.mark.parametrize("drift", [-2e-4, 0, 2e-4])
def test_the_clock_finds_a_loss_and_takes_jitter_and_drift_for_none(flagged, drift):
    clock, rng, errors = SampleClock(16000), np.random.default_rng(0), []
    for number in [*range(100_000), *range(100_200, 100_400)]:  # half an hour, then 3.2 s lost
        now_s = 77 + 0.016 * (number + 1) * (1 + drift) + rng.uniform(0, 0.005)
        if 500 <= number < 530:  # held up for half a second, and then delivered at once
            now_s = 77 + 0.016 * 530
        errors.append(clock.place(256, now_s, flagged and number == 100_200) - 256 * number)
    assert not any(errors[:100_000])
    assert not any(errors[100_000 if flagged else 100_100 :])


@pytest.mark.parametrize("lost_blocks", [2, 3, 10])
def test_the_clock_finds_short_losses_that_no_one_reports(lost_blocks):
    """As under WASAPI, whose audio comes in packets of 10 ms."""
    clock, rng, errors = SampleClock(16000), np.random.default_rng(0), []
    for number in [*range(1000), *range(1000 + lost_blocks, 1200)]:
        now_s = np.ceil(1.6 * (number + 1)) / 100 + rng.exponential(0.002)
        errors.append(clock.place(256, now_s, False) - 256 * number)
    assert not any(errors[:1000] + errors[1100:])


def test_a_backlog_that_drains_slowly_is_no_loss():
    clock = SampleClock(16000)
    for number in range(1000):
        late_s = max(0.5 - 0.002 * (number - 100), 0) if number >= 100 else 0
        assert clock.place(256, 0.016 * (number + 1) + late_s, False) == 256 * number


def test_core_audio_is_opened_at_its_own_rate(monkeypatch):
    """It resamples to any rate, so asking it tells nothing."""
    inputs = [Input(0, "UMA-8", "Core Audio", 8, 44100)]
    monkeypatch.setattr(capture, "list_inputs", lambda: inputs)
    assert capture.Device("UMA", load_array("minidsp-uma8")).sample_rate == 44100


def test_opening_the_4_microphone_hat_warns_of_its_shifts(monkeypatch, caplog):
    monkeypatch.setattr(capture, "list_inputs", lambda: [Input(0, "seeed", "ALSA", 8, 16000)])
    for name, warns in [("respeaker-6mic-hat", False), ("respeaker-4mic-hat", True)]:
        capture.Device("seeed", load_array(name), sample_rate=16000)
        assert ("can shift its channels" in caplog.text) == warns


def test_sox_reads_a_recording_without_a_warning(tmp_path, program):
    (path := tmp_path / "a.wav").write_bytes(wav_header(16000, 8, 100) + bytes(3200))
    result = subprocess.run([program("sox"), "--info", "-s", path], capture_output=True)
    assert (result.stdout, result.stderr) == (b"100\n", b"")


def test_overwriting_spares_what_another_program_is_reading(tmp_path):
    (path := tmp_path / "a.wav").touch(0o600)
    path.write_bytes(b"precious")
    with path.open("rb") as feeding:
        Recorder(path, 16000, 2, print, overwrite=True).close()
        assert feeding.read() == b"precious"
    assert (soundfile.info(path).frames, path.stat().st_mode & 0o777) == (0, 0o600)


def test_a_recording_has_silence_for_lost_audio(tmp_path):
    audio, failures = np.random.default_rng(0).uniform(-1, 1, (300, 12)).astype("f4"), []
    audio[100:200] = 0
    recorder = Recorder(tmp_path / "a.wav", 44100, 12, failures.append)
    for first in (0, 200):
        recorder.write(Block(audio[first : first + 100], first, 0.0))
    recorder.close()
    rate, read = scipy.io.wavfile.read(tmp_path / "a.wav")
    assert (rate, failures) == (44100, [])
    assert np.array_equal(read, audio)


def test_a_header_past_4_gib_is_rf64(tmp_path):
    samples, path = 2**27 + 5, tmp_path / "long.wav"
    with path.open("wb") as file:  # sparse
        file.write(wav_header(48000, 8, samples))
        file.seek(32 * (samples - 1), 1)
        file.write(struct.pack("<8f", *range(8)))
    info, last = soundfile.info(path), soundfile.read(path, start=-1)[0]
    path.unlink()
    assert (info.format, info.frames, last.tolist()) == ("RF64", samples, [list(range(8))])


WINDOWS = [
    Input(1, "ReSpeaker 4 Mic Array (UAC1.0) ", "MME", 2, 44100),
    Input(5, "ReSpeaker 4 Mic Array (UAC1.0) (USB)", "Windows DirectSound", 2, 44100),
    Input(9, "ReSpeaker 4 Mic Array (UAC1.0) (USB)", "Windows WDM-KS", 6, 16000),
    Input(12, "ReSpeaker 4 Mic Array (UAC1.0) (USB)", "Windows WASAPI", 6, 16000),
]
TWINS = [Input(n, f"UMA-8: USB Audio (hw:{n},0)", "ALSA", 8, 48000) for n in (1, 2)]


def test_a_name_finds_the_host_api_that_has_the_channels():
    assert choose_input(WINDOWS, "respeaker", 6).number == 12
    assert choose_input(TWINS, "hw:2", 8).number == choose_input(TWINS, "2", 8).number == 2
    assert TWINS[0].identity == TWINS[1].identity


@pytest.mark.parametrize(
    ("inputs", "wanted", "channels", "cause"),
    [
        (WINDOWS, "1", 6, "host API of Windows may show only two"),
        (WINDOWS[:2], "respeaker", 6, "WASAPI or WDM-KS"),
        (TWINS, "uma", 8, "several inputs"),
        (TWINS, "1", 16, "has 8 of the 16 channels"),
        (TWINS, "7", 8, "busy may be missing"),
    ],
)
def test_an_input_that_cannot_be_used_gets_its_cause(inputs, wanted, channels, cause):
    with pytest.raises(InputError, match=cause):
        choose_input(inputs, wanted, channels)


@pytest.mark.parametrize(
    ("constant", "cause"),
    [
        ("paDeviceUnavailable", "is busy"),
        ("paInvalidChannelCount", "--channels 8"),
        ("paInvalidSampleRate", "--rate 48000"),
    ],
)
def test_portaudio_error_codes_are_explained(constant, cause):
    from _sounddevice import ffi  # the header's constants, which need no library

    error = Exception("text", ffi.integer_const(constant))
    assert cause in explain(error, TWINS[0], 4, 16000)
