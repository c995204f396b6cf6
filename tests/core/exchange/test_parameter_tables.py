import numpy as np
import pytest

import pinna
from pinna.data.parameters import DEFAULT, NAMES
from pinna.exchange.bezierppm import v3_text
from pinna.exchange.parameter_tables import read_parameters


@pytest.fixture
def read(tmp_path):
    def parameters(text, *options):
        (tmp_path / "ear.csv").write_bytes(text.encode())
        return read_parameters(tmp_path / "ear.csv", *options).rows["parameters"]

    return parameters


def as_a_spreadsheet_saves(text):
    rows = [row.split(",") for row in text.upper().splitlines()]
    lines = [";".join(cell.replace(".", ",") if cell[-1].isdigit() else cell for cell in row) for row in rows]
    return "\ufeffMy ears;\r\n;\r\n" + "\r\n;\r\n".join(lines)


def test_plain_round_trips_exactly(read, draw, tmp_path):
    pinna.write_parameters(tmp_path / "ears.csv", pinna.sample(3, vary=["all"]))
    text = (tmp_path / "ears.csv").read_text()
    assert np.array_equal(read(text), draw(3, vary=["all"])) and np.array_equal(
        read(as_a_spreadsheet_saves(text)), read(text)
    )


def test_a_plain_table_may_name_a_few_parameters(read):
    (ear,) = read("tragus.scale\n1.25\n")
    assert ear[NAMES.index("tragus.scale")] == 1.25 and np.sum(ear != DEFAULT) == 1


def test_v3_round_trips_but_for_the_key_that_it_lacks(read, rig, draw):
    ear = draw(1, vary=["all"])[0]
    with pytest.raises(pinna.PinnaError, match="Lobulus-Form"):
        v3_text("a", ear, rig)
    text = v3_text("a", ear, rig, lossy=True)
    ear[NAMES.index("shape.lobulus_form")] = 0
    np.testing.assert_allclose(read(text)[0], ear, atol=1e-9)
    assert np.array_equal(read(as_a_spreadsheet_saves(text)), read(text))
    names = [line.split(",")[0] for line in text.splitlines()]
    assert len(names) == 167 and names[5] == "Bendy bone-Parent-Location X"
    assert (names[15], names[32]) == ("Shape-Antitragus-Crease-Weight", "Start bone-Lobulus-Location X")
    assert names[-1] == "Bendy bone-Crus superius anthelicis-Scale All"
    with pytest.raises(pinna.PinnaError, match="another rig"):
        read(text.replace(rig.digest, "0" * 16))


def test_channels_lie_along_the_bone(read, rig):
    v1 = "Location_Antihelix-Start_Y,2\nScale_Size-Bendy_Z,1.1\nShape_key_Lobulus-Form,0.5\nScale_Tragus-Bendy,0.9"
    v2 = "Location_Anthelix-Start_Y,0.002\nScale_Parent-Bendy_Z,1.1\nShape_key_Lobulus-Form,0.5\nScale_Tragus-Bendy,0.9"
    np.testing.assert_allclose(read(v1, rig, "mm"), read(v2, rig, "m"))
    ear = dict(zip(NAMES, read(v1, rig, "mm")[0]))
    assert [ear[f"anthelix.start.location.{axis}"] for axis in "xyz"] == pytest.approx(2 * rig.tangents[6, 0])
    assert (ear["pose.scale.z"], ear["shape.lobulus_form"], ear["tragus.scale"]) == (1.1, 0.5, 0.9)


@pytest.mark.parametrize(
    ("text", "named", "words"),
    [
        ("End bone-Tragus-Location Z,0.001", False, "`rig`"),
        ("Location_Tragus-End_Z,0.5", True, "`units="),
        ("Scale_Tragus-Bendy,1\nScale_Trags-Bendy,1", True, "unknown.*line 2"),
        ("Scale_Tragus-Bendy,1\nScale_Tragus-Bendy,2", True, "twice"),
        ("Scale_Tragus-Bendy,1,2", True, "more than one"),
        ("Rotation_Tragus-End_W,0", True, "all 0"),
        ("Rotation_Tragus-End_W,nan", True, "NaN"),
        ("id,tragus.scael\na,1", False, "did you mean tragus.scale"),
        ("id,tragus.scale\na,\nb,1", False, "empty"),
    ],
)
def test_refusals(read, rig, text, named, words):
    with pytest.raises(pinna.PinnaError, match=words):
        read(text, rig if named else None)
