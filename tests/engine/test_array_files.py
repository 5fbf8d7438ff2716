"""Array files as people type them, save them and bring them from ODAS."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talktrack import InputError, load_array

POSITIONS = [[0.032, 0, 0], [0, 0.0325, 0], [-0.032, 0, 0]]
CSV = "mic,x,y,z\nfront,0.032,0,0\nleft,0,0.0325,0\nback,-0.032,0,0\n"
ODAS = """# A comment
raw: { fS = 16000; nBits = 32; nChannels = 6; interface: { type = "soundcard"; } }
mapping: { map: (2, 4, 3); }
general: {
    speedofsound: { mu = 343.0; sigma2 = 25.0; };
    mics = (
        { mu = ( +0.032, +0.000, +0.000 ); direction = ( +0.000, +0.000, +1.000 ); },
        /* { mu = ( +0.5, +0.5, +0.5 ); }, */
        { mu = ( +0.000, +3.25E-2, +0.000 ); },
        { mu = ( -0.032, +0.000, +0.000 ); }
    );
};
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrays")

    def load(content, name="array.txt"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_array(folder / name)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CSV.replace(",", ";").replace(".", ",").replace("left", "côté").encode("cp1252"),
        "My array, 2024\n\n" + CSV.replace("\n", ",,\n\n"),
        "0.032 0 0\n  0\t0.0325   0  # left 1\n# 9 9 9\n−0.032 0 0",
        "0,032 0,0 0,0\n0,0 0,0325 0,0\n-0,032 0,0 0,0",
        '"0,032",0,0\n0,"0,0325",0\n"-0,032",0,0',
        "0.032 0 0\n0 0.0325 0\n# x y z\n-0.032 0 0",
        "# columns: x y z\n0.032 0 0\n0 0.0325 0\n-0.032 0 0",
        "3.2e-2, 0\n0, .0325\n-0.032, 0",
        "1 0.032 0 0\n2 0 0.0325 0\n3 -0.032 0 0",
        "0;0.032;0\n1;0;0.0325\n2;-0.032;0",
        "#1 0.032 0 0\n#2 0 0.0325 0\n#3 -0.032 0 0",
        "#0 0.032 0 0\n#1 0 0.0325 0\n#2 -0.032 0 0",
        "mic,x,y,z\n#0,0.032,0,0\n# spare,1,1,1\n#1,0,0.0325,0\n#2,-0.032,0,0",
        "Three little microphones\n0.032 0 0\n0 0.0325 0\n#0.1 0 0\n-0.032 0 0",
        "Mic 1\t0.032\t0\t0\nMic 2\t0\t0.0325\t0\nMic 3\t-0.032\t0\t0",
        "# x (mm) y (mm)\n32 0\n0 32.5\n-32 0",
        "Y [cm];X [cm];gain\n0;3,2;1\n3,25;0;1\n0;-3,2;1",
        "32 mm,0,0\n0,3.25 cm,0\n-0.032 m,0,0",
        "| x | y |\n|---|---|\n| 0.032 | 0 |\n| 0 | 0.0325 |\n| -0.032 | 0 |",
        json.dumps({"microphones": POSITIONS}).encode("utf-16"),
    ],
    ids=range(23),
)
def test_a_table_is_read_however_it_was_saved(load, content):
    array = load(content)
    np.testing.assert_allclose(array.microphones, POSITIONS, atol=1e-12)
    assert array.channels is None


@pytest.mark.parametrize("name", ["Channel #", "Device channel", "Ch. ", "channel_no", "CH ID"])
def test_the_channels_column_has_many_names(load, name):
    table = f"{name},X (mm),Y (mm),channel name,serial\n3,50,0,left,1021\n2e+00,0,50,right,1007"
    assert load(table).channels == (3, 2)


@pytest.mark.parametrize("name", ["height", "Height (m)", "z"])
def test_heights_are_read_under_either_name(load, name):
    assert load(f"mic,x,y,{name}\na,0,0,0.8\nb,0.1,0,0.9").microphones == (
        (0, 0, 0.8),
        (0.1, 0, 0.9),
    )


def test_odas_says_what_its_device_gives(load, run, tmp_path):
    (tmp_path / "odas.cfg").write_text(ODAS)
    for array in (load(ODAS), load(run("arrays", tmp_path / "odas.cfg", "--json").stdout)):
        assert (array.device_channels, array.sample_rate) == (6, 16000)
        assert array.sample_format == "s32le"


def test_a_channel_count_allows_channels_after_the_microphones(load):
    array = load(json.dumps({"microphones": POSITIONS, "channel_count": 8}))
    assert (array.device_channels, array.channel_map(8)) == (8, [0, 1, 2])


def test_the_table_that_the_command_prints_can_be_read_back(run, load):
    printed = run("arrays", "respeaker-usb").stdout
    array, preset = load(printed[printed.rindex("channel") :]), load_array("respeaker-usb")
    assert (array.microphones, array.channels) == (preset.microphones, preset.channels)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["odas.cfg", "odas.txt"])
def test_odas_counts_channels_from_one(load, name, ending):
    array = load(ODAS.replace("\n", ending), name)
    np.testing.assert_allclose(array.microphones, POSITIONS)
    assert array.channels == (1, 3, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no positions"),
        (b"PK\3\4\x14\0\0\0", "saved as CSV"),
        (CSV * 2000, "limit of 100 kB"),
        ("32 0 0\n0 32 0", "not centimetres or millimetres"),
        ("1e300 0 0\n0 0 0", "give metres"),
        ("\n".join(f"0.{n:02} 0 0" for n in range(17)), "2 to 16 microphones, not 17"),
        (CSV + "again,0,0.0325,0", "microphones 1 and 3 are at the same place"),
        (CSV + "Total,0,0.1,0", "line 5 is a summary"),
        (CSV.replace("0.0325", "O.0325"), "line 3: y is 'o.0325'"),
        (CSV.replace("0.0325", "0,0325"), "line 3 has too many numbers"),
        (CSV.replace("0.0325", ""), "line 3: y is missing"),
        ("mic,x,y\na,0.1,\nb,0,0.1\nc,-0.1,0", "line 2: y is missing"),
        ("0.O3 0\n0 0.03\n-0.03 0", "line 1: x is '0.o3'"),
        ("0.1,0\n0,0.1\nx,y\n-0.1,0\n0,-0.1", "positions stand above it"),
        ("x,y\ncm,cm\n0.5,0\n0,0.5", "line 2: x is 'cm'"),
        ("x,y,unit\n0.5,0,in\n0,0.5,in", "give the unit beside each axis"),
        ("x y z (cm)\n0.5 0 0\n0 0.5 0", "give the unit beside each axis"),
        (CSV.replace("x", "x (ft)"), "'ft' is no unit"),
        ("#DIV/0!,0,0\n0,0.1,0\n0.1,0,0", "line 1: x is '#div/0!'"),
        ("0.1 0 -0.1 0\n0 0.1 0 -0.1\n0 0 0 0", "line 1 has 4 numbers"),
        ("mic2 0.1 0 0\nmic1 0 0.1 0", "out of order"),
        ("channel,x,y\n1.5,0,0\n2,0.1,0", "line 2: the channel"),
        ("input,x,y\n2.0,0,0\n3.0,0.1,0", "column 1 may hold the channels"),
        ("x,y,jack\n0,0,1\n0.1,0,0", "column 3 may hold the channels"),
        ("ch,usb channel,x,y\n0,2,0,0\n1,3,0.1,0", "two columns of channels"),
        (ODAS.replace("(2, 4, 3)", "(0, 1, 2)"), "counts from 1"),
        (ODAS.replace("(2, 4, 3)", "(1, 2)"), "2 channels, but general.mics has 3"),
        (ODAS.replace("mapping", "other"), "needs mapping.map"),
        ("x,0.03,0,-0.03\ny,0,0.03,0\nz,0,0,0", "transpose it"),
        ("mic,0,1,2\nX (m),0.03,0,-0.03\nY (m),0,0.03,0", "transpose it"),
        ("mic,x,y,up\na,0,0,0.8\nb,0.1,0,0.9", "column 4 may hold the heights"),
        ("left,forward\n0.1,0\n0,0.1", "line 1 looks like a header"),
        ("x z\n0.1 0\n0 0.1", "line 1 looks like a header"),
        ("#0 0.1 0\n0.1 0 0\n0 0 0.1", "line 1 may have a label or be a comment"),
        ("0.1", "as in\nchannel,x"),
        ('{"microphones": [], "microphones": []}', "given 2 times"),
        (ODAS.replace("nChannels = 6", "nChannels = 3"), "needs 4 channels"),
        (ODAS[:-9], "ODAS's syntax"),
    ],
    ids=range(38),
)
def test_a_faulty_file_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(*[st.integers(-40, 40)] * 2), min_size=2, max_size=16, unique=True),
    st.sampled_from([",", ", ", ";", "\t", " ", "|"]),
    st.sampled_from([None, "mic{}", "{}", "#{}"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
    st.booleans(),
)
def test_any_table_comes_back_as_it_was_written(
    load, cells, separator, label, encoding, header, commas
):
    positions = [(x / 128, y / 128, 0.25) for x, y in cells]
    point = "," if commas and "," not in separator else "."
    rows = [[str(value).replace(".", point) for value in position] for position in positions]
    rows = [[label.format(n), *row] if label else row for n, row in enumerate(rows, 1)]
    rows = [["no", "X", "Y", "Z"][not label :]] * header + rows
    text = "\r\n".join(map(separator.join, rows))
    assert load(text.encode(encoding)).microphones == tuple(positions)


PIECES = [*'(){}[];,=:"#\\\n\t -.e019xyz\0', "1e999", "0x", "L", "true", "mu", "@include ", "\\x"]


@settings(max_examples=300)
@given(
    st.sampled_from([CSV, "0.1 0 0\n0 0.1 0\n", ODAS, json.dumps({"microphones": POSITIONS})]),
    st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 6), st.sampled_from(PIECES) | st.text(max_size=2)
        ),
        max_size=5,
    ),
)
@pytest.mark.filterwarnings("error")
def test_a_mangled_file_gives_a_sound_array_or_a_message(load, text, edits):
    for place, removed, added in edits:
        start = int(place * len(text))
        text = text[:start] + added + text[start + removed :]
    with suppress(InputError):
        assert 0.002 <= load(text).aperture_m <= 1
