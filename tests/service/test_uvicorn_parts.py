"""The undocumented parts of uvicorn that the server extends are still there, and still called."""

import inspect

import pytest

from talktrack_server.uvicorn_parts import SleepingServer, Wire


@pytest.mark.parametrize(
    ("ours", "name"),
    [
        (SleepingServer, "main_loop"),
        (SleepingServer, "handle_exit"),
        (Wire, "handle_connect"),
        (Wire, "handle_pong"),
    ],
)
def test_an_overridden_method_keeps_its_parameters(ours, name):
    [base] = ours.__bases__
    mine, theirs = (inspect.signature(getattr(kind, name)).parameters for kind in (ours, base))
    assert list(mine) == list(theirs)
    assert f"self.{name}" in inspect.getsource(base)


@pytest.mark.parametrize("name", ["conn", "response", "scope", "transport", "writable"])
def test_the_websocket_has_the_attributes_that_are_read(name):
    assert f"self.{name}" in inspect.getsource(Wire.__base__)
