import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from talktrack import demo
from talktrack.cli import app
from talktrack.errors import InputError


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([demo.AUDIO, "--device", "0"], "not both"),
        (["-", "--loop"], "need a recording"),
        ([demo.AUDIO, "--speed", "nan"], "--speed is from"),
        (["-", "--format", "s16le"], "with its rate"),
        ([demo.AUDIO, "--rate", "8000"], "go with --device"),
        (["--record", "a.wav"], "needs an INPUT"),
        ([demo.AUDIO, "--record", "a.flac"], "name it a.wav"),
        (["--device", "0", "--channels", "4"], "has 8 microphones"),
        (["--allow-audio", "--no-speakers"], "needs speakers"),
        (["--allow-audio", "--set", "spectrum.hop_s=0.03"], "at most half"),
        (["--speaker-model", demo.ARRAY], "no speaker model"),
        (["--array", "av163-array2"], "--array is given 2 times"),
        (["--port=1", "--port", "2"], "--port is given 2 times"),
        (["--sensitivity", "2", "--set", "sensitivity = 3"], "sensitivity is given 2 times"),
        (["--host", ""], "--host is empty"),
        (["--token", "short"], "8 to 256"),
    ],
)
def test_serve_names_a_mistake_in_its_options(arguments, cause):
    line = ["serve", "--array", "av163", *map(str, arguments)]
    with pytest.raises(InputError, match=cause):
        CliRunner().invoke(app, line, catch_exceptions=False)


def test_a_port_in_use_is_a_users_mistake(bare_server, talktrack):
    result = talktrack("demo", "--no-open", "--port", bare_server.port)
    assert result.returncode == 2
    assert result.stderr.endswith("is in use: choose another with --port\n")


def test_help_loads_nothing_heavy(talktrack):
    spy = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    result = talktrack("serve", "--help", prelude=spy)
    assert "--device" in result.stdout
    assert not {"numpy", "numba", "fastapi", "uvicorn"} & set(result.stderr.split())


def test_the_version_is_the_changelogs_newest(talktrack):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    released = re.search(r"## ([0-9.]+)", changelog)[1]
    assert talktrack("--version").stdout == f"talktrack {released}\n"
