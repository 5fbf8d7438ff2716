"""The docs' examples run."""

import re
import runpy
import subprocess
from pathlib import Path

import pytest
import soundfile
from signals import RATE, voice

from talktrack import Settings

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "code", examples("python.md", "python") + examples("architecture.md", "python"), ids=len
)
def test_python_examples(code, tmp_path, capsys):
    (tmp_path / "example.py").write_text(code, "utf-8")
    runpy.run_path(str(tmp_path / "example.py"), run_name="example")
    assert re.search("[1-9]", capsys.readouterr().out)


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
