import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import talktrack
from talktrack import demo


@pytest.fixture(scope="session")
def circle():
    return talktrack.load_array("uca:8:0.1")


@pytest.fixture(scope="session")
def compiled(circle):
    """For tests that read stderr, where a first run says that it compiles."""
    from talktrack.tracker import compile_kernels

    compile_kernels(circle)


@pytest.fixture(scope="session")
def meeting():
    """The bundled scene's audio."""
    return soundfile.read(demo.AUDIO, dtype="float32")[0]


@pytest.fixture
def run(monkeypatch, capsys):
    """The command, in this process: its exit status, stdout and stderr."""
    from talktrack.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["talktrack", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def refused(run):
    """The message of a command that must fail as a user's mistake."""

    def refused(*arguments):
        result = run(*arguments)
        assert result.returncode == 2, result.stderr
        return result.stderr

    return refused


@pytest.fixture(scope="session")
def program():
    """The installed command, for tests that need a process of its own."""
    return Path(sys.executable).with_name("talktrack")


@pytest.fixture(scope="session")
def tool():
    """The path of another program. Without it, CI fails and others skip."""

    def find(name):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        return shutil.which(name) or give_up(f"{name} is not installed")

    return find
