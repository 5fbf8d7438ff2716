import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from talktrack import load_array
from talktrack.arrays.hardware import HARDWARE
from talktrack.arrays.presets import PRESETS
from talktrack.cli import app
from talktrack.output.rotation import rotate_azimuth, rotate_map, rotate_points


def cli(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_presets_are_the_documented_arrays(shared):
    documents = json.loads((shared / "arrays.json").read_text())["arrays"]
    known = [d for d in documents if d["microphones"] and "not a preset" not in (d["note"] or "")]
    reported = {"PS Eye": 16000}  # its users find ODAS's file wrong (introlab/odas 261, 288)
    for document in known:
        matches = [
            hardware
            for hardware in HARDWARE.values()
            if hardware.array.device_channels == document["device_channels"]
            and hardware.array.sample_rate
            == reported.get(document["name"], document["sample_rate_hz"])
            and hardware.array.channel_map(hardware.array.device_channels)
            == document["raw_mic_channels"]
            and np.allclose(hardware.array.microphones, document["microphones"], atol=5e-5)
        ]
        assert len(matches) == 1, document["name"]
    assert len(known) == len(HARDWARE)


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_is_listed_drawn_and_can_be_saved(name, tmp_path):
    array = load_array(name)
    assert name in cli("arrays")
    drawing = cli("arrays", name).split("by channel:")[1].split("channel")[0]
    labels = [int(word) for word in drawing.replace(".", " ").split() if word.isdigit()]
    assert sorted(labels) == array.microphone_channels
    (tmp_path / "mine.json").write_text(cli("arrays", name, "--json"))
    assert load_array(tmp_path / "mine.json") == array.model_copy(update={"name": ""})


def test_the_drawing_has_0_degrees_to_the_right_and_says_where_it_comes_from():
    def line_of_zero(*options):
        return next(line for line in cli("arrays", *options).splitlines() if "0° (+x)" in line)

    assert line_of_zero("uca:4:0.1").replace(".", "").split()[1:3] == ["2", "0"]
    assert line_of_zero("uca:4:0.1", "--rotate", 90).replace(".", "").split()[1:3] == ["3", "1"]
    assert "not checked on hardware" in cli("arrays", "ps-eye")
    assert "within 90° of 0°" in cli("arrays", "ps-eye")


@given(st.integers(-17999, 18000), st.floats(-720, 720))
def test_azimuths_points_and_maps_turn_as_complex_numbers_do(hundredths, rotate_deg):
    azimuth = np.radians(hundredths / 100)
    expected = np.exp(1j * (azimuth - np.radians(rotate_deg)))
    turned_deg = rotate_azimuth(hundredths / 100, rotate_deg)
    assert -180 < turned_deg <= 180
    assert abs(np.exp(1j * np.radians(turned_deg)) - expected) < 1e-4
    point = rotate_points(np.array([np.cos(azimuth), np.sin(azimuth), 2]), rotate_deg)
    assert np.allclose(point, [expected.real, expected.imag, 2])
    steps = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    lobe = rotate_map(np.cos(steps - azimuth), rotate_deg)
    assert np.allclose(lobe, np.cos(steps - np.angle(expected)), atol=1e-3)
