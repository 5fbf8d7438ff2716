"""Use an installed talktrack as a new user would, from an empty folder.

Run it with the Python of the environment to check. Each extra given as an argument must be missing
there: it is installed by the command that talktrack's refusal names, and then used.
"""

import contextlib
import csv
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from websockets.sync.client import connect

from talktrack import demo

CHECKOUT = Path(__file__).resolve().parents[1]
PROGRAMS = Path(sys.executable).parent
PACKAGES = ["pipeline/talktrack", "server/talktrack_server", "web/talktrack_web", "lmtrain/lmtrain"]
SCENE = [demo.AUDIO, "--array", demo.ARRAY]
PATIENCE_S = 300


def run(program, *arguments, status=0):
    command = [PROGRAMS / program, *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE_S)
    assert result.returncode == status, result
    return result


def files(package):
    """Relative to the package's parent."""
    paths = (path for path in (CHECKOUT / package).rglob("*") if path.is_file())
    relative = (path.relative_to((CHECKOUT / package).parent) for path in paths)
    return {path.as_posix() for path in relative if "__pycache__" not in path.parts}


def every_file_is_installed():
    installed = {str(path) for path in importlib.metadata.files("talktrack")}
    missing = set().union(*map(files, PACKAGES)) - installed
    assert not missing, missing
    assert any(path.endswith("licenses/NOTICE") for path in installed)
    assert demo.AUDIO.is_relative_to(sys.prefix), demo.AUDIO


def true_talkers():
    with demo.TRUTH.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def assert_follows_the_talkers(rows):
    """Most active rows lie within 10° of someone who is there at that time."""
    truth = [(float(row["time_s"]), float(row["azimuth_deg"])) for row in true_talkers()]
    found = [
        (float(row["time_s"]), float(row["azimuth_deg"])) for row in rows if int(row["active"])
    ]
    hits = sum(
        any(
            abs(true_s - s) < 0.1 and abs((true - deg + 180) % 360 - 180) < 10
            for true_s, true in truth
        )
        for s, deg in found
    )
    assert hits > 0.9 * len(found) > 20, (hits, len(found))
    assert any(row["speaker_id"] for row in rows)


def track():
    rows = csv.DictReader(run("talktrack", "track", *SCENE).stdout.splitlines())
    assert_follows_the_talkers(list(rows))


def diarize():
    for arguments in (SCENE, [demo.AUDIO]):
        turns = run("talktrack", "diarize", *arguments).stdout.splitlines()
        assert len({turn.split()[7] for turn in turns}) > 1, turns


def check():
    assert "8 channels" in run("talktrack", "check", *SCENE).stdout


def watch(*arguments):
    """Start a server, fetch its page, and follow the scene's first seconds."""
    command = [PROGRAMS / "talktrack", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            address = server.stdout.readline().strip().split("/")[2]
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for path, text in {"": b"main.js", "main.js": b"import"}.items():
                with browser.open(f"http://{address}/{path}", timeout=PATIENCE_S) as page:
                    assert text in page.read()
            rows = []
            with connect(f"ws://{address}/v1/tracks", proxy=None) as websocket:
                deadline_s = time.monotonic() + PATIENCE_S
                while sum(row["active"] for row in rows) < 150:
                    message = json.loads(websocket.recv(deadline_s - time.monotonic()))
                    if message["type"] == "frame":
                        rows += message["tracks"]
            assert_follows_the_talkers(rows)
        finally:
            server.terminate()


def serve():
    watch("serve", *SCENE)


def demonstrate():
    watch("demo", "--no-open")


def write_corpus():
    Path("corpus.txt").write_text("the cat purrs\nthe dog barks\n" * 500, encoding="utf-8")


def assert_learned(name):
    """Guessing among the corpus's words would give 6."""
    assert json.loads(run("lmtrain", "eval", name, "corpus.txt", "--json").stdout)["perplexity"] < 3


def ngram():
    write_corpus()
    run("lmtrain", "ngram", "corpus.txt", "--out", "ngram")
    assert_learned("ngram")


def run_with_advice(*command):
    refusal = run(*command, status=2).stderr
    subprocess.run(
        refusal.strip().splitlines()[-1], shell=True, check=True, stdout=subprocess.DEVNULL
    )
    run(*command)


def plot():
    run_with_advice("talktrack", "track", *SCENE, "--plot", "tracks.png")
    assert Path("tracks.png").read_bytes().startswith(b"\x89PNG")


def lm():
    write_corpus()
    run_with_advice(
        "lmtrain", "train", "corpus.txt", "--out", "neural", "--set", "training.epochs=2"
    )
    assert_learned("neural")


def main():
    extras = [{"plot": plot, "lm": lm}[name] for name in sys.argv[1:]]
    steps = [every_file_is_installed, track, diarize, check, serve, demonstrate, ngram, *extras]
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for step in steps:
            began_s = time.monotonic()
            step()
            print(f"ok  {step.__name__} ({time.monotonic() - began_s:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
