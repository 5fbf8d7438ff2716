"""Settings, scenes, truth, tracks and segments: as people save them, and mangled."""

import io
import json
import re
import warnings

import numpy as np
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from talktrack import InputError, Settings
from talktrack.evaluation.corpus import find_items
from talktrack.evaluation.tables import MAX_TABLE_BYTES
from talktrack.simulation.scene import Scene

TRUTH = "time_s,talker,azimuth_deg,elevation_deg,speaking\n" + "".join(
    f"{tick / 50},Zoë,{tick - 3.5},12.5,{int(tick > 1)}\n" for tick in range(8)
)
TRACKS = "time_s,track_id,azimuth_deg,elevation_deg,azimuth_std_deg,active,speaker_id\n" + "".join(
    f"{tick / 50},7,{tick - 1.5},10.5,1.5,1,ann\n" for tick in range(8)
)
MOUTH = "".join(f"{10 + tick / 50} 1 1.5 0.4 -0.3\n" for tick in range(8))
RTTM = "".join(f"SPEAKER seq 1 {start} 0.04 <NA> <NA> person1 <NA> <NA>\n" for start in (0.02, 0.1))
SEGMENTS = "talker,start_s,end_s\n1,0.02,0.06\n1,0.1,0.14\n"
SETTINGS = """sensitivity = 2.5
ignore_sectors_deg = [[150, -170]]
[bank]
motions = [{speed_deg_s = 1.0, steady_s = 1.0, share = 1.0}]
"""
SCENE = """duration_s = 2
room = {size_m = [6, 5, 3]}
[[talkers]]
name = "ann"
path = [{azimuth_deg = 30, time_s = 0}, {azimuth_deg = 40, time_s = 1}]
turns = [{file = "a.wav"}]
"""
TABLES = {
    "t.truth.csv": TRUTH,
    "t.csv": TRACKS,
    "seq/seq-person1.3dmouthgt": MOUTH,
    "s.rttm": RTTM,
    "s.csv": SEGMENTS,
}


def parted(text, separator):
    return re.sub("[ ,]", separator, text)


FORMS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n").rstrip(),
    "title": lambda text: f"Take 3 (time_s from the start)\n{text}",
    "commas": lambda text: parted(text, ","),
    "commas and spaces": lambda text: parted(text, ", "),
    "tabs": lambda text: parted(text, "\t"),
    "aligned": lambda text: parted(text, "   ").replace("\n", " \n "),
    "swedish": lambda text: parted(text, ";").replace(".", ",").replace("-", "−"),
    "mixed accents": lambda text: text.replace("ë", "e\u0308", 3),
}


@pytest.fixture
def evaluate(run, tmp_path):
    """Score with one of the tables replaced."""

    def evaluate(name, text):
        (tmp_path / "seq").mkdir(exist_ok=True)
        for each, content in (TABLES | {name: text}).items():
            (tmp_path / each).write_bytes(content.encode())
        segments = tmp_path / (name if name.startswith("s.") else "s.rttm")
        truth = [tmp_path / "seq", "--segments", segments]
        truth = [tmp_path / "t.truth.csv"] if name.startswith("t.") else truth
        with warnings.catch_warnings(action="error"):
            return run("evaluate", *truth, tmp_path / "t.csv", "--collar", 0, "--json")

    return evaluate


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(evaluate, name):
    clean = evaluate(name, TABLES[name]).stdout
    figures = json.loads(clean)["methods"]["tracks"]["all"]
    # Six ticks are spoken and 2° off, or four with the mouth at 0°; eight are claimed.
    expected = (100 * 2 / 6, 2) if name.startswith("t.") else (100, np.sqrt(33 / 4))
    assert (figures["error_pct"], figures["rmse_deg"]) == pytest.approx(expected, abs=1e-3)
    for form, change in FORMS.items():
        assert evaluate(name, change(TABLES[name])).stdout == clean, form


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.truth.csv", TRUTH.replace("Zoë", "zoë", 1), "the talkers Zoë and zoë"),
        ("t.truth.csv", TRUTH + "86401,Zoë,0,0,1", "times from 0 to 86400"),
        ("t.truth.csv", TRUTH + "".join(f"0,{n},0,0,1\n" for n in range(64)), "limit is 64"),
        ("t.csv", TRACKS + "".join(f"1,{n},0,0,1,1\n" for n in range(65)), "limit is 64"),
        ("s.rttm", RTTM.replace("seq", "other", 1), "about 2 recordings"),
        ("s.rttm", RTTM + "SPEAKER seq 1 0.5 -1 <NA> <NA> person1", "line 3 is not RTTM"),
        ("s.csv", "talker,start_s,end_s", "has no segment"),
        ("seq/seq-person1.3dmouthgt", MOUTH + "10.2 1 1.5", "line 9 needs five numbers"),
        ("seq/seq-person1.3dmouthgt", "", "has no row"),
    ],
    ids=lambda value: value[-12:],
)
def test_faulty_tables_are_explained(evaluate, name, text, cause):
    result = evaluate(name, text)
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize(("kind", "text"), [(Settings, SETTINGS), (Scene, SCENE)], ids=["", ""])
def test_documents_as_people_save_them(tmp_path, kind, text):
    (path := tmp_path / "file.toml").write_text(text)
    clean = kind.load(path)
    for form in ("windows", "blank lines"):
        path.write_bytes(FORMS[form](text).encode())
        assert kind.load(path) == clean
    path.write_bytes(text.encode("utf-16"))  # as PowerShell's > writes it
    assert kind.load(path) == clean
    path.write_bytes(text.encode("utf-16-le"))  # with no mark to say so
    with pytest.raises(InputError, match="give UTF-8"):
        kind.load(path)


@pytest.mark.parametrize("turn", ["start_s = 1e308", "length_s = 1e-4", 'file = "\\u0000"'])
def test_a_turn_that_cannot_be_rendered_is_named(refused, tmp_path, turn):
    turn = turn if "file" in turn else f'file = "a.wav", {turn}'
    (path := tmp_path / "scene.toml").write_text(SCENE.replace('file = "a.wav"', turn))
    assert f"{path}: talkers.0.turns.0" in refused("simulate", path, "--out", tmp_path)


def test_files_beyond_the_limits_are_refused_unread(refused, tmp_path):
    with (path := tmp_path / "large").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    assert "limit of 1000 MB" in refused("evaluate", path, path)
    assert "limit of 10 MB" in refused("track", "a.wav", "--array", "av163", "--config", path)


WORDS = [
    *("", "\n", ",", ";", '"', " ", "\0", "#", "[", "=", "é", "²", "x", "true", "[]", "{}", '""'),
    *("0", "-1", "nan", "inf", "1e308", "-1e308", "1e-320", "9" * 30, "9" * 5000, "1979-05-27"),
]


@st.composite
def mangled(draw, text):
    """A few of the words and marks replaced, each by something awkward or by another of them."""
    parts = re.findall(r"[\w.<>-]+|\W", text)
    for _ in range(draw(st.integers(1, 3))):
        parts[draw(st.sampled_from(range(len(parts))))] = draw(st.sampled_from(WORDS + parts[:20]))
    return "".join(parts)


fuzzing = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("name", TABLES)
@fuzzing
@given(data=st.data())
def test_a_mangled_table_is_scored_or_refused_by_name(evaluate, tmp_path, name, data):
    result = evaluate(name, data.draw(mangled(TABLES[name])))
    if result.returncode:
        assert result.returncode == 2
        assert str(tmp_path / name) in result.stderr
    else:
        assert 0 <= (json.loads(result.stdout)["methods"]["tracks"]["all"]["miss_pct"] or 0) <= 100


@pytest.mark.parametrize(("kind", "text"), [(Settings, SETTINGS), (Scene, SCENE)], ids=["", ""])
@fuzzing
@given(data=st.data())
def test_a_mangled_document_is_loaded_or_refused_by_name(tmp_path, kind, text, data):
    (path := tmp_path / "file.toml").write_bytes(data.draw(mangled(text)).encode())
    try:
        document = kind.load(path)
    except InputError as error:
        assert str(path) in str(error)  # noqa: PT017
    else:
        assert kind.parse(document.model_dump(), "") == document


NUMBERS = st.sampled_from([0, 1, 2, 3, -1, 0.5, 1e308, np.nan, np.inf])


@fuzzing
@given(st.data())
def test_mangled_static_truth_is_read_or_refused_by_name(tmp_path, data):
    fields = {
        "p3d": np.ones((4, 2)),
        "sp_seg": np.array([[0.0, 2], [1, 3]]),
        "pos_ind": np.r_[1.0, 2],
    }
    values = fields[data.draw(st.sampled_from(list(fields)))]
    values.flat[data.draw(st.integers(0, values.size - 1))] = data.draw(NUMBERS)
    scipy.io.savemat(content := io.BytesIO(), {"static_gt": fields})
    end = data.draw(st.none() | st.integers(0, 500))
    (path := tmp_path / "seq_gt.mat").write_bytes(content.getvalue()[:end])
    try:
        with warnings.catch_warnings(action="error"):
            truth = find_items(tmp_path)[0].read_truth()
    except InputError as error:
        assert path.name in str(error)  # noqa: PT017
    else:
        assert {*fields["pos_ind"]} <= {1, 2}
        assert truth.speaking.sum() == 50 * np.diff(fields["sp_seg"], axis=0).sum()
