"""How kernels are called, and that they can be stepped through."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from signals import RATE, gap_deg, talk

from talktrack import Tracker
from talktrack.evaluation.comparison import method_settings
from talktrack.jit import Direct, kernel


@kernel
def total(values):
    return values.sum()


@pytest.mark.parametrize("checks", [False, True])
def test_a_direct_call_gives_what_numbas_own_does(monkeypatch, checks):
    """This fails if numba changes the parts that `Direct` rests on."""
    monkeypatch.setattr(Direct, "checks", checks)
    direct = Direct(total)
    assert [direct.run(np.arange(size, dtype=float)) for size in (3, 5)] == [3, 10]
    assert isinstance(direct.run, type(total)) == checks


@pytest.mark.parametrize("other", [np.ones(6, "f4"), np.ones(6)[::2], np.ones((2, 3))])
def test_under_the_tests_it_refuses_another_type_or_stride(other):
    (direct := Direct(total)).run(np.ones(6))
    with pytest.raises(TypeError, match="No matching definition"):
        direct.run(other)


WITHOUT_JIT = """
import pickle, sys, talktrack
array, audio, all_settings = pickle.load(sys.stdin.buffer)
results = [talktrack.Tracker(array, 16000, settings).process(audio) for settings in all_settings]
pickle.dump(results, sys.stdout.buffer)
"""


def test_without_the_compiler_the_tracks_are_the_same(circle):
    array = circle.model_copy(update={"microphones": circle.microphones[::2]})
    audio = talk(array, 40)[: RATE * 3 // 4]
    methods = [method_settings(method) for method in ("p-srp", "aejd+mh-gmf")]
    output = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_JIT],
        input=pickle.dumps((array, audio, methods)),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    for settings, plain in zip(methods, pickle.loads(output), strict=True):
        [expected], [found] = (
            Tracker(array, RATE, settings).process(audio)[-1].tracks,
            plain[-1].tracks,
        )
        assert gap_deg(found.azimuth_deg, expected.azimuth_deg) < 0.1
        assert (found.active, found.speaker_id) == (expected.active, expected.speaker_id)
