"""A real PortAudio input of 8 channels: the monitor of a PulseAudio null sink."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from talktrack import demo

# In any other order, PulseAudio moves the channels.
CHANNELS = "front-left,front-right,rear-left,rear-right,front-center,lfe,side-left,side-right"
SINK = f"sink_name=arr rate=16000 channels=8 format=s16le channel_map={CHANNELS} norewinds=1"


class SoundCard:
    def __init__(self, folder, eventually):
        self._folder, self._eventually = folder, eventually
        (folder / "daemon.conf").write_text("enable-remixing = no\n")
        (folder / "client.conf").write_text("autospawn = no\n")
        (folder / "alsa.conf").write_text(
            f'pcm.testarray {{ type pulse; server "unix:{folder}/sock"; device "arr.monitor" }}\n'
            "pcm.default { type null }\n"  # PortAudio aborts without a default
        )
        self.env = os.environ | {
            "XDG_RUNTIME_DIR": str(folder),
            "XDG_CONFIG_HOME": str(folder),
            "PULSE_SERVER": f"unix:{folder}/sock",
            "PULSE_CONFIG": f"{folder}/daemon.conf",
            "PULSE_CLIENTCONFIG": f"{folder}/client.conf",
            "ALSA_CONFIG_PATH": f"{folder}/alsa.conf",
            "JACK_NO_START_SERVER": "1",
        }

    def plug(self):
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes"
        line = ["pulseaudio", *options.split(), "--realtime=no", "--high-priority=no"]
        line += ["-L", f"module-native-protocol-unix socket={self._folder}/sock auth-anonymous=1"]
        line += ["-L", f"module-null-sink {SINK}"]
        env = self.env | {"HOME": str(self._folder)}
        self._daemon = subprocess.Popen(line, env=env, stderr=subprocess.DEVNULL)
        ask = ["pactl", "list", "short", "sinks"]
        self._eventually(lambda: subprocess.run(ask, env=self.env, capture_output=True).stdout)

    def unplug(self):
        self._daemon.terminate()
        self._daemon.wait()

    def play(self, pcm):
        options = "--raw -d arr --rate=16000 --channels=8 --format=s16le --no-remix --no-remap"
        line = ["pacat", *options.split(), f"--channel-map={CHANNELS}"]
        subprocess.run(line, input=pcm.tobytes(), env=self.env, check=True)


@pytest.fixture(scope="module")
def card(program, eventually):
    for name in ("pulseaudio", "pactl", "pacat"):
        program(name)
    with tempfile.TemporaryDirectory() as folder:  # short: a socket's path has a limit
        card = SoundCard(Path(folder), eventually)
        card.plug()
        yield card
        card.unplug()


def test_it_is_listed_and_a_wrong_name_is_explained(card, talktrack):
    assert "testarray" in talktrack("devices", env=card.env).stdout
    result = talktrack("serve", "--device", "absent", "--array", "av163", "--port", 0, env=card.env)
    assert result.returncode == 2
    assert "no input is called absent" in result.stderr


@pytest.mark.parametrize(("options", "says"), [((), True), (("--channels", 8), False)])
def test_a_guessed_number_of_channels_is_said(card, talktrack, options, says):
    arguments = "--device", "testarray", "--array", "uca:6:0.05", "--seconds", 1, *options
    assert ("Taking 6 channels" in talktrack("check", *arguments, env=card.env).stderr) == says


def test_capture_survives_an_unplug_and_its_recording_gives_the_same_tracks(
    card, serve, track, demo_pcm, degrees_off, tmp_path, eventually
):
    speech = demo_pcm[: 3 * 16000]
    server = serve("--device", "testarr", "--record", tmp_path / "kept.wav", env=card.env)
    with server.client() as client:
        assert client.next()["source"]["kind"] == "device"
        eventually(lambda: "only zeros" in server.state()["status"]["detail"])
        card.play(speech)
        client.until("track_start")

        card.unplug()
        lost = client.until("status", state="disconnected")
        assert server.get("/healthz")[0] == 503
        assert len(client.all("track_start")) == len(client.all("track_end"))
        # Each load message is one more second without the device.
        for _ in range(3):
            client.until("load")
        card.plug()
        gap = client.until("gap")
        card.play(speech)
        again = client.until("frame", lambda frame: frame["tracks"])
        assert server.get("/healthz")[0] == 200
    status, errors = server.finish(signal.SIGINT)
    assert status == 0
    assert "Traceback" not in errors

    assert gap["time_s"] == pytest.approx(lost["time_s"], abs=0.1)
    assert gap["duration_s"] > 1.5
    assert again["time_s"] > gap["time_s"] + gap["duration_s"]
    assert degrees_off(1.0, again["tracks"][0]["azimuth_deg"]) < 10

    kept = soundfile.read(tmp_path / "kept.wav")[0]
    first, end = (round(16000 * s) for s in (gap["time_s"], gap["time_s"] + gap["duration_s"]))
    assert not kept[first:end].any()
    assert np.isin(kept[end:].sum(axis=1) * 32768, [0, *speech.sum(axis=1)]).all()

    # A loaded machine may lose audio earlier too. Up to the first loss, the rows are identical.
    whole_s = client.all("gap")[0]["time_s"]
    began_s = client.all("frame")[0]["time_s"]
    replayed = [row for row in track(tmp_path / "kept.wav") if began_s <= row["time_s"] <= whole_s]
    assert [row for row in client.rows if row["time_s"] <= whole_s] == replayed
    assert replayed or whole_s < gap["time_s"]


DSNOOP = """
/* At SIGUSR1 audio is lost, and until its recovery the device answers as dsnoop does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#define REAL(name) ((long (*)()) dlsym(dlopen("libasound.so.2", RTLD_NOW), #name))
static volatile int asked, overrun, period;
static void ask(int number) { asked = 1; }
__attribute__((constructor)) static void start(void) { signal(SIGUSR1, ask); }
long snd_pcm_readi(void *pcm, void *buffer, long frames) {
    if (frames > period) period = frames;
    for (long lost = 0; asked && lost < 8000 && frames; overrun = 1) {
        lost += frames;
        REAL(snd_pcm_readi)(pcm, buffer, frames);
    }
    if (overrun) asked = 0;
    return REAL(snd_pcm_readi)(pcm, buffer, frames);
}
long snd_pcm_avail_update(void *pcm) {
    long frames = overrun ? -EPIPE : REAL(snd_pcm_avail_update)(pcm);
    return period && frames > period ? period : frames; /* a period at a time, as from a card */
}
int snd_pcm_poll_descriptors(void *pcm, void *fds, int count) {
    return overrun ? -EPIPE : REAL(snd_pcm_poll_descriptors)(pcm, fds, count);
}
int snd_pcm_status_get_state(void *status) {
    return overrun ? 4 /* SND_PCM_STATE_XRUN */ : REAL(snd_pcm_status_get_state)(status);
}
int snd_pcm_recover(void *pcm, int error, int silent) {
    return overrun ? overrun = 0 : REAL(snd_pcm_recover)(pcm, error, silent);
}
"""


def test_an_overrun_through_dsnoop_is_a_gap_and_no_abort(card, serve, program, tmp_path):
    """Plain PortAudio 19.6 aborts here, and Debian patches that (its bug 944509).

    dsnoop needs a real card, so a preloaded library gives its answers.
    """
    shim = tmp_path / "dsnoop.so"
    build = [program("gcc"), "-shared", "-fPIC", "-w", "-xc", "-", "-o", shim]
    subprocess.run(build, input=DSNOOP, text=True, check=True)
    server = serve("--device", "testarr", env=card.env | {"LD_PRELOAD": str(shim)})
    with server.client() as client:
        client.until("frame")
        server.process.send_signal(signal.SIGUSR1)
        gap = client.until("gap")
        client.until("frame", lambda frame: frame["time_s"] > gap["time_s"] + 1)
    assert server.finish(signal.SIGINT)[0] == 0


def test_without_portaudio_replay_works_and_a_device_says_what_to_install(serve, talktrack):
    hidden = "import ctypes.util; ctypes.util.find_library = lambda name: None"
    if talktrack("devices", prelude=hidden).returncode == 0:
        pytest.skip("sounddevice brings its own PortAudio on this system")
    result = talktrack("serve", "--device", 0, "--array", "av163", "--port", 0, prelude=hidden)
    assert result.returncode == 2
    assert "apt install libportaudio2" in result.stderr
    with serve(demo.AUDIO, prelude=hidden).client() as client:
        assert client.until("frame")["time_s"] > 0


def test_check_listens_to_it_and_finds_a_dead_channel(card, demo_pcm):
    audio = demo_pcm[8000 : 6 * 16000] * np.int16([1, 1, 1, 0, 1, 1, 1, 1])
    arguments = "check", "--device", "testarray", "--array", demo.ARRAY, "--seconds", "5"
    line = [sys.executable, "-c", "from talktrack.cli import main; main()", *arguments]
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(line, env=card.env, encoding="utf-8", **pipes) as process:
        assert any("Talk for 5 s" in line for line in process.stderr)
        card.play(audio)
        printed, _ = process.communicate()
    assert process.returncode == 1
    assert "Channel 3 hears nothing" in printed
    assert "of real time" in printed
