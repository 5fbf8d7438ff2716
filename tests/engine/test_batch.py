"""Many inputs: reruns, failures, and workers on this machine and on a cluster."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import soundfile
import typer
from signals import RATE, talk
from tasks import Obeying

from talktrack import InputError
from talktrack.batch import cluster as cluster_module
from talktrack.batch import receipts
from talktrack.cli.batch import name_outputs, run_batch

UCA = ("--array", "uca:8:0.1")


class Corpus:
    """Text files, each with two outputs."""

    def __init__(self, folder):
        self.folder, self.out, self.diary = folder, folder / "out", folder / "diary"

    def write(self, **texts):
        for name, text in texts.items():
            (self.folder / f"{name}.in").write_text(text)

    def run(self, suffix="", **options):
        """The exit status."""
        shutil.rmtree(self.diary, ignore_errors=True)
        self.diary.mkdir()
        inputs = sorted(self.folder.glob("*.in"))
        copies = name_outputs(inputs, self.out, ["copy"])
        outputs = name_outputs(inputs, self.out, ["txt"])
        try:
            run_batch(Obeying(self.diary, suffix), inputs, outputs, copies, **options)
        except typer.Exit as stop:
            return stop.exit_code
        return 0

    def redone(self, *arguments, **options):
        assert self.run(*arguments, **options) == 0
        return {path.stem for path in self.diary.iterdir()} - {"prepare"}

    def outputs(self):
        return {path.name: path.read_text() for path in self.out.iterdir() if path.is_file()}


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": "CRITICAL"}
    scheduler = {"allowed_failures": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["serial", "processes", "cluster"])
def where(request):
    if request.param == "cluster":
        return {"cluster": request.getfixturevalue("cluster")}
    return {"workers": 1 if request.param == "serial" else 2}


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def test_a_rerun_does_only_what_has_changed(corpus, monkeypatch):
    corpus.write(a="one", b="two", c="six")
    assert corpus.redone() == {"a", "b", "c"}
    assert corpus.redone() == set()
    before = (corpus.folder / "a.in").stat()
    corpus.write(a="ten", b="two", d="new")
    os.utime(corpus.folder / "a.in", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert corpus.redone() == {"a", "d"}
    (corpus.out / "a.txt").unlink()
    (corpus.out / "b.copy").write_text("owt")
    (corpus.out / ".talktrack/c.txt.json").write_text('{"rec')
    # An edited output, and one with no receipt to vouch for it, may hold someone's work.
    assert (corpus.run(), corpus.outputs()["a.txt"], corpus.outputs()["b.copy"]) == (
        2,
        "ten",
        "owt",
    )
    assert len(corpus.redone(force=True)) == 4
    assert corpus.outputs()["b.copy"] == "two"
    assert len(corpus.redone("!")) == len(corpus.redone("!", force=True)) == 4
    assert corpus.redone("!") == set()
    monkeypatch.setattr(receipts, "source_digest", lambda: "the next")
    assert len(corpus.redone("!")) == 4


def test_a_job_that_is_killed_after_its_receipts_is_done_again(corpus):
    corpus.write(a="one")
    corpus.run()
    corpus.run("!")
    (corpus.out / "a.txt").write_text("one")  # as if the new one had not yet taken its place
    assert corpus.redone("!") == {"a"}
    assert corpus.outputs() == {"a.txt": "one!", "a.copy": "one!"}


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_one_job_per_core_counts_only_the_cores_that_may_be_used(corpus):
    corpus.write(a="one", b="two")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        corpus.run(workers=0)
    finally:
        os.sched_setaffinity(0, cores)
    assert {path.suffix for path in corpus.diary.iterdir()} == {f".{os.getpid()}"}


def test_an_input_that_grew_during_its_job_is_done_again(corpus):
    corpus.write(a="grow")
    assert corpus.redone() == corpus.redone() == {"a"}
    assert corpus.outputs()["a.txt"] == "grown"


def test_a_bad_input_does_not_stop_the_rest(corpus, where, capsys):
    corpus.write(a="refuse", b="warn", c="fine")
    assert corpus.run(**where) == 2
    assert corpus.outputs() == {
        "b.txt": "warn",
        "b.copy": "warn",
        "c.txt": "fine",
        "c.copy": "fine",
    }
    lines = {
        f"talktrack: {corpus.folder / 'a.in'}: it is no good",
        f"talktrack: {corpus.folder / 'b.in'}: odd b",
        f"1 of 3 failed: {corpus.folder / 'a.in'}",
    }
    assert set(capsys.readouterr().err.splitlines()) == lines
    assert corpus.run() == 2
    lines.add("Skipped 2 of 3, already done: --force redoes.")
    assert set(capsys.readouterr().err.splitlines()) == lines


def test_what_fails_for_every_input_is_said_once(corpus, where):
    corpus.write(a="one", b="two")
    with pytest.raises(InputError, match=r"^no input can be done so$"):
        corpus.run("impossible", **where)


def test_a_bug_is_not_blamed_on_the_user(corpus, capsys):
    corpus.write(a="bug", b="fine")
    assert corpus.run() == 1
    assert "KeyError: 'oversight'" in capsys.readouterr().err
    assert set(corpus.outputs()) == {"b.txt", "b.copy"}


@pytest.mark.parametrize("where", ["processes", "cluster"], indirect=True)
def test_two_workers_run_at_once_and_only_one_compiles(corpus, where):
    corpus.write(a="meet b", b="meet a")
    assert corpus.redone(**where) == {"a", "b"}
    assert len({path.suffix for path in corpus.diary.iterdir()} - {f".{os.getpid()}"}) == 2
    assert len(list(corpus.diary.glob("prepare.*"))) == 1


def test_track_gives_the_same_tables_everywhere(run, tmp_path, circle, cluster, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    for name, azimuth_deg in (("a b", 40), ("é", -100)):
        soundfile.write(f"{name}.wav", talk(circle, azimuth_deg), RATE)
    Path("bad.wav").write_text("no audio")
    alone = {f"{name}.csv": run("track", f"{name}.wav", *UCA).stdout for name in ("a b", "é")}
    for out, options in enumerate([(), ("--jobs", 2), ("--cluster", cluster)]):
        result = run("track", "a b.wav", "bad.wav", "é.wav", *UCA, "--out", out, *options)
        assert result.returncode == 2
        assert result.stderr.startswith("talktrack: bad.wav is not audio")
        assert {path.name: path.read_text() for path in Path(str(out)).glob("*.csv")} == alone


def test_track_redoes_after_any_change_that_matters(run, tmp_path, circle):
    (folder := tmp_path / "take").mkdir()
    for number, channel in enumerate(talk(circle, 40, duration_s=0.3).T):
        soundfile.write(folder / f"mic{number}.wav", channel, RATE)

    def skips(*options):
        array = () if "--array" in options else UCA
        result = run("track", folder, *array, "--out", tmp_path / "out", *options)
        assert result.returncode == 0
        return "Skipped 1" in result.stderr

    assert (skips(), skips(), skips("--force")) == (False, True, False)
    for change in (
        ("--array", "uca:8:0.11"),
        ("--rotate", 5),
        ("--set", "lifecycle.lifetime_s=2"),
        ("--plot", tmp_path / "p.svg"),
    ):
        assert (skips(*change), skips(*change), skips()) == (False, True, False)
    for old, new in ((0, 9), (1, 0), (9, 1)):
        (folder / f"mic{old}.wav").rename(folder / f"mic{new}.wav")
    assert not skips()


@pytest.mark.parametrize("where", ["processes", "cluster"], indirect=True)
def test_a_worker_that_dies_fails_only_its_input(corpus, where, capsys):
    corpus.write(a="die", b="1", c="2", d="3")
    assert corpus.run(**where) == 1
    assert set(corpus.outputs()) == {f"{name}.{end}" for name in "bcd" for end in ("txt", "copy")}
    assert f"1 of 4 failed: {corpus.folder / 'a.in'}" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(os, "killpg"), reason="needs process groups")
@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_a_stopped_run_leaves_no_worker_and_no_part_of_an_output(corpus, ending):
    corpus.write(a="fine", b="hang", c="hang")
    code = "from test_batch import *; Corpus(Path(sys.argv[1])).run(workers=2)"
    with psutil.Popen(
        [sys.executable, "-c", code, corpus.folder],
        cwd=Path(__file__).parent,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        wait_until(lambda: len(list(corpus.diary.glob("[abc].*"))) == 3)
        wait_until(lambda: all((corpus.out / name).exists() for name in ("a.txt", "a.copy")))
        if ending == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()  # which ends only when every worker has
    assert b"SpawnProcess" not in said
    left = {name for name in corpus.outputs() if ending != "kill" or not name.startswith(".")}
    assert left == {"a.txt", "a.copy"}
    corpus.write(b="fine", c="fine")
    assert corpus.redone() == {"b", "c"}
    assert len(corpus.outputs()) == 6


def test_a_cluster_must_share_the_version_and_the_files(corpus, cluster, monkeypatch, capsys):
    corpus.write(a="fine")
    with monkeypatch.context() as patch:
        patch.setattr(cluster_module, "source_digest", lambda: "the next")
        assert corpus.run(cluster=cluster) == 2
    assert "another version of talktrack" in capsys.readouterr().err
    make_marker = cluster_module._marker

    def unseen_marker(folder):
        marker = make_marker(folder)
        marker.name = folder / "on another disk"
        return marker

    monkeypatch.setattr(cluster_module, "_marker", unseen_marker)
    assert corpus.run(cluster=cluster) == 2
    assert "shared file system" in capsys.readouterr().err
    assert corpus.outputs() == {}


def test_mistakes_about_workers(refused, tmp_path, monkeypatch):
    dask = pytest.importorskip("dask")
    command = ("track", tmp_path / "a.wav", *UCA, "--out", tmp_path, "--cluster")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"cannot reach a Dask scheduler at {address}" in refused(*command, address)
        assert "give the address that" in refused(*command, address.replace("tcp", "http"))
    assert "cannot reach stdin" in refused(
        "track", "-", "b.wav", *UCA, "--out", tmp_path, "--jobs", 2
    )
    assert "several inputs are named a" in refused(
        "track", "a.wav", "A.flac", *UCA, "--out", tmp_path
    )
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ' "dask[distributed]>=' in refused(*command, address)


def test_diarize_gives_the_same_on_cores_and_on_a_cluster(run, cluster, meeting, tmp_path):
    paths = [tmp_path / "a.wav", tmp_path / "b.wav"]
    for path, start in zip(paths, (0, 64000), strict=True):
        soundfile.write(path, meeting[start:][:96000], 16000)
    for number, options in enumerate([[], ["--jobs", 2], ["--cluster", cluster]]):
        out = tmp_path / str(number)
        options += ["--array", "uca:8:0.1", "--out", out, "--audio-dir", out]
        assert run("diarize", *paths, *options).returncode == 0
        for name in "ab":
            rttm = (out / f"{name}.rttm").read_text()
            assert "speaker2" in rttm
            assert rttm == (tmp_path / f"0/{name}.rttm").read_text()
            audio, first = (
                soundfile.read(folder / f"{name}.speaker2.wav", dtype="int16")[0]
                for folder in (out, tmp_path / "0")
            )
            # A kernel that was just compiled may round otherwise than one read from disk.
            assert abs(audio - first).max() <= 1 < first.max()
