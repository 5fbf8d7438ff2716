import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from talktrack.jit import Direct

Direct.checks = True
# The built-in model is tested even where the neural extra is installed. test_neural.py asks for it.
os.environ["TALKTRACK_NO_NEURAL"] = "1"
# A background job ignores Ctrl-C, and nohup a hang-up. So would the commands that the tests stop.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of corpora and scenes that may lie beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "bench/score.py").exists():
        pytest.skip("the corpora are not at ../shared")
    return folder
