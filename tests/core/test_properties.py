"""What must hold for any ear, any two shapes and any bytes."""

import io
from contextlib import suppress
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

import pinna
from pinna.data.parameters import DEFAULT, HIGH, LOW, REACH
from pinna.exchange.folder_writing import write_folder
from pinna.exchange.folders import read_folder
from pinna.exchange.parameter_tables import read_parameters
from pinna.files.grids import read_grid
from pinna.files.mesh_writing import encode
from pinna.files.names import FileNames
from pinna.files.ranks import read_ranks
from pinna.files.sounds import encode as encode_sound
from pinna.geometry.nearest import distances_to
from pinna.report.description import describe
from pinna.rig.bones import pose_matrices

STORED = Path(__file__).parents[1] / "stored"
BOX = pinna.Mesh(np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1.0]]), np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3]]))
ears = arrays(float, 144, elements=st.floats(-3, 3)).map(lambda steps: np.clip(DEFAULT + steps * REACH, LOW, HIGH))
clouds = arrays(float, st.tuples(st.integers(1, 30), st.just(3)), elements=st.floats(-100, 100))
names = st.text(st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"]), min_size=1).filter(lambda t: t == t.strip())
TOKENS = [b",", b";", b"\n", b'"', b"nan", b"-", b"1e999", b"\xff\xff\xff\x7f", b"\0", b"{", b"[", b"99999999999"]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 4), st.sampled_from(TOKENS) | st.binary(max_size=4), st.booleans()),
    min_size=1,
    max_size=6,
)


def damaged(data, edits):
    """Each edit overwrites some bytes or, in text, puts others in their place."""
    data = bytearray(data)
    for place, cut, new, shift in edits:
        start = int(place * len(data))
        data[start : start + (cut if shift and data[:1] != b"\x89" else len(new))] = new
    return bytes(data)


@given(ears)
def test_the_pose_moves_any_ear_as_a_whole(rig, ear):
    (matrix,) = pose_matrices(ear[None])
    unposed = rig.vertices(np.r_[DEFAULT[:9], ear[9:]])
    assert np.abs(rig.vertices(ear) - (unposed @ matrix[:, :3].T + matrix[:, 3])).max() < 1e-9


@given(arrays(bool, 144))
def test_the_rig_is_finite_at_its_limits(rig, high):
    assert np.isfinite(rig.vertices(np.where(high, HIGH, LOW))).all()


@given(ears, arrays(float, 144, elements=st.floats(-1, 1)))
def test_derivatives_predict_small_steps(rig, ear, way):
    moved = rig.vertices(ear + 1e-4 * way * REACH) - rig.vertices(ear - 1e-4 * way * REACH)
    assert np.percentile(np.abs(moved / 2e-4 - rig.jacobian(ear) @ (way * REACH).astype(np.float32)), 99) < 1e-3


@given(clouds, clouds, st.floats(0, 1))
def test_distances_are_exact(a, b, blend):
    alike = a + blend**4 * np.resize(b, a.shape)  # as many points, from near to far
    for other in (b, alike):
        assert distances_to(pinna.Mesh(other, BOX.faces[:0]), a) == pytest.approx(cdist(a, other).min(1), abs=1e-9)


@given(clouds, clouds, clouds)
def test_hausdorff_is_a_metric(a, b, c):
    def apart(x, y):
        return pinna.distance(pinna.Mesh(x, BOX.faces[:0]), pinna.Mesh(y, BOX.faces[:0]))["hausdorff"]

    assert apart(a, a) == 0 and apart(a, b) == apart(b, a) <= apart(a, c) + apart(c, b) + 1e-9


@given(names, ears)
def test_any_id_survives_a_table_and_stays_text(tmp_path, name, ear):
    pinna.write_parameters(path := tmp_path / "ears.csv", [pinna.parameter_batch([name], ear[None])])
    back = read_parameters(path, None, None)
    assert back.rows["id"].tolist() == [name] and back.rows["parameters"][0] == pytest.approx(ear)
    assert path.read_text().splitlines()[1].lstrip('"')[0] not in "=+-@"


@given(st.lists(st.text(), max_size=6))
def test_any_ids_give_distinct_names_inside_the_folder(ids):
    made = list(map(FileNames(), ids))
    assert len({name.casefold() for name in made}) == len(ids)
    assert all(Path(name).name == name and name[0] not in ".-" and len(name.encode()) < 250 for name in made)


def whole(place):
    return next(describe(place))


READERS = {
    "parameters.stream": (None, whole),
    "views.h5": (None, lambda path: np.asarray(pinna.load(path).rows["depth"])),
    "fit.h5": (None, whole),
    "surface.h5": (None, whole),
    "ball.sofa": (None, pinna.read_sofa),
    "scores.csv": (b"id,network,hausdorff,mean\na,n,1.5,0.25\nb,n,2,0.5\n", partial(pinna.load, text="table")),
    "scores.jsonl": (b'{"id": "a", "mean": 0.25}\n{"id": "b", "mean": 1}\n', partial(pinna.load, text="table")),
    "ears.csv": (b"id,tragus.scale,pose.location.x\na,1.1,2\nb,0.9,-1\n", lambda p: read_parameters(p, None, None)),
    "v1.csv": (
        b"Location_Helix_up-Start_X,0.5\nScale_Tragus-Bendy,1.1\n",
        lambda p: read_parameters(p, pinna.template(), "mm"),
    ),
    "grid.csv": (b"azimuth,elevation,radius\n0,0,1.5\n90,-30,1.5\n", read_grid),
    "ranks.csv": (b"setting,rank\n1,1\n2,3\n3,2\n", lambda path: read_ranks(path, [0, 1, 2, 3])),
    "tone.wav": (encode_sound(pinna.Sound(np.eye(1, 20) / 2, 8000)), pinna.read_sound),
    **{f"box.{form}": (encode(BOX, form), pinna.read_mesh) for form in ("ply", "stl", "obj", "glb")},
}


@pytest.mark.parametrize("name", READERS)
@given(edits=edits)
def test_damaged_files_are_read_or_refused_in_one_line(tmp_path, name, edits):
    sample, reader = READERS[name]
    (path := tmp_path / name).write_bytes(damaged(sample or (STORED / name).read_bytes(), edits))
    try:
        reader(path)
    except pinna.PinnaError as error:
        assert name in str(error) or "picture" in str(error)


@given(st.sampled_from(["cameras.json", "parameters.csv", "*/*.png", "*/*.exr"]), edits)
def test_damaged_folders_are_read_or_refused(tmp_path_factory, pattern, edits):
    folder = tmp_path_factory.mktemp("shots")
    list(write_folder(folder, [pinna.load(STORED / "views.h5").take(slice(1))]))
    (path,) = folder.glob(pattern)
    path.write_bytes(damaged(path.read_bytes(), edits))
    with suppress(pinna.PinnaError):
        assert all(views.rows["image"].shape[1] == 1 for views in read_folder(folder, None, str, None))


@given(st.integers(0, 36359))
def test_no_cut_stream_passes_for_whole(length):
    with pytest.raises(pinna.PinnaError):
        pinna.load(io.BufferedReader(io.BytesIO((STORED / "parameters.stream").read_bytes()[:length])))


@given(
    st.sampled_from(["predictions.h5", "views.h5", "dataset.h5", "head.h5", "fit.h5", "table.h5", "surface.h5"]),
    st.integers(0),
    st.sampled_from(
        [
            np.zeros(()),
            np.zeros(0),
            np.ones((10, 2)),
            np.full(10, np.nan),
            np.array([b"x"] * 2),
            np.ones(1, complex),
            None,
        ]
    ),
)
def test_any_dataset_replaced_is_read_or_refused(tmp_path, name, which, values):
    (path := tmp_path / name).write_bytes((STORED / name).read_bytes())
    with h5py.File(path, "r+") as file:
        file.visit((found := []).append)
        del file[target := found[which % len(found)]]
        if values is not None:
            file[target] = values
    with suppress(pinna.PinnaError):
        assert whole(path).facts
