"""The docs' examples run, and give the right values."""

import ast
import json
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from signals import RATE, gap_deg, tune, voice

from talktrack import Settings, demo
from talktrack.evaluation.truth import TICK_S, read_truth_csv
from talktrack.offline import offline_tracker

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def example(tmp_path, capsys):
    """Runs the page's Python example that has these words. Gives its variables and its lines."""

    def example(page, words):
        [code] = [code for code in examples(page, "python") if words in code]
        (tmp_path / "example.py").write_text(code, "utf-8")
        variables = runpy.run_path(str(tmp_path / "example.py"), run_name="example")
        return variables, capsys.readouterr().out.splitlines()

    return example


TRUTH = read_truth_csv(demo.TRUTH)


def tick(time_s):
    return min(round(float(time_s) / TICK_S), len(TRUTH.speaking) - 1)


def degrees_off(time_s, azimuth_deg):
    return gap_deg(TRUTH.azimuth_deg[tick(time_s)], azimuth_deg).min()


def test_every_python_example_is_tested_below():
    assert [len(examples(page, "python")) for page in ("python.md", "architecture.md")] == [5, 1]


def test_the_first_example_prints_the_talkers_azimuths(example):
    lines = [line.split(" ", 1) for line in example("python.md", "if track.active")[1]]
    errors = [degrees_off(time_s, deg) for time_s, found in lines for deg in json.loads(found)]
    assert len(errors) > 1000
    assert np.quantile(errors, 0.95) < 3


def test_the_asyncio_example_counts_the_talkers(example):
    lines = [line.split() for line in example("python.md", "asyncio")[1]]
    errors = [float(count) - TRUTH.speaking[tick(time_s)].sum() for time_s, count in lines]
    assert np.median(np.abs(errors)) < 0.3


def test_the_speakers_example_gives_each_talkers_time(example):
    variables, lines = example("python.md", "TurnLog")
    found_s = sorted(row.talk_s for row in variables["found"].talk_times())
    assert found_s == pytest.approx(sorted(TICK_S * TRUTH.speaking.sum(axis=0)), abs=1)
    assert {turn.speaker_id for turn in variables["log"].turns} == {1, 2, 3}
    audio_s = sum(int(line.split()[2]) for line in lines if re.match(r"(\d|None) ", line)) / RATE
    assert audio_s == pytest.approx(sum(found_s), rel=0.15)


def test_the_events_example_prints_where_each_track_starts(example):
    starts = [line.split() for line in example("python.md", "Session")[1]]
    assert len(starts) >= len(TRUTH.talkers)
    assert max(degrees_off(time_s, float(deg)) for time_s, deg in starts) < 10


def test_the_offline_example_counts_rows_at_the_talkers(example):
    variables, [count] = example("python.md", "offline_tracker")
    array, blocks, settings = (variables[name] for name in ("array", "blocks", "settings"))
    frames = offline_tracker(array, RATE, blocks, settings).process(np.concatenate(blocks))
    errors = [degrees_off(f.time_s, track.azimuth_deg) for f in frames for track in f.tracks]
    assert len(errors) == int(count) > 0
    assert np.median(errors) < 5


def test_the_detector_of_ones_own_finds_the_three_speakers(example):
    _, [printed] = example("architecture.md", "StrongestOnly")
    assert ast.literal_eval(printed) - {None} == {1, 2, 3}


def test_the_settings_example(tmp_path):
    (tmp_path / "example.toml").write_text(*examples("tracking.md", "toml"))
    assert Settings.load(tmp_path / "example.toml").lifecycle.lifetime_s == 3


@pytest.mark.parametrize("profile", ["default", "thesis"])
def test_the_printed_settings_load_and_are_all_explained(run, tmp_path, profile):
    printed = run("settings", "--profile", profile).stdout
    (tmp_path / "all.toml").write_text(printed, "utf-8")
    assert Settings.load(tmp_path / "all.toml") == Settings(profile=profile)
    (tmp_path / "all.toml").write_text(printed.replace("\n# ", "\n"), "utf-8")
    assert Settings.load(tmp_path / "all.toml") == Settings(profile=profile)
    assert "# None" not in printed


def test_the_scene_example(run, tmp_path):
    soundfile.write(tmp_path / "music.wav", tune(3), RATE)
    (tmp_path / "walk.toml").write_text(*examples("simulate.md", "toml"))
    soundfile.write(tmp_path / "speech.wav", voice(2), RATE)
    assert (
        run(
            "simulate", tmp_path / "walk.toml", "--out", tmp_path, "--array", "respeaker-usb"
        ).returncode
        == 0
    )
    assert "error %" in run("evaluate", tmp_path).stdout


def test_the_printed_settings_are_utf_8_under_any_code_page(run, program, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as a redirected stdout is on Windows
    printed = subprocess.check_output([program, "settings"]).decode("utf-8")
    assert printed == run("settings").stdout
    assert not printed.isascii()
