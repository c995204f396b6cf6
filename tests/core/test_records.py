"""Records check their shapes, lose nothing, and let fits of different heads share a file."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh

import pinna
from pinna.data.joining import join
from pinna.files import hdf5, stream

STORED = Path(__file__).parents[1] / "stored"


def fits_on(radius, name):
    """Both ears of a scan whose head is a ball, or that has no head."""
    ball = trimesh.creation.icosphere(1 + (radius > 90), radius or 1)
    head = pinna.ScannedHead(vertices=ball.vertices.view(np.ndarray), faces=ball.faces.view(np.ndarray))
    both = join([pinna.load(STORED / "fit.h5")] * 2)
    sides = np.array(["left", "right"])
    return replace(both, id=np.char.add(f"{name}-", sides), side=sides, head=np.full(2, head if radius else None))


def radii(fits):
    return [head and round(np.linalg.norm(head.vertices[0])) for head in fits.head]


@pytest.mark.parametrize(
    ("name", "type_name"),
    [
        ("parameters", "Ears"),
        ("predictions", "Predictions"),
        ("fit", "Fits"),
        ("views", "Views"),
        ("dataset", "Dataset"),
        ("meshes", "Meshes"),
        ("head", "Heads"),
        ("table", "Table"),
        ("network", "StoredNetwork"),
        ("surface", "StoredSolution"),
    ],
)
def test_each_stored_file_has_its_type_and_is_written_back_as_it_was(tmp_path, name, type_name):
    record = pinna.load(STORED / f"{name}.h5")
    assert type(record) is getattr(pinna, type_name) and not record.other_shared
    pinna.write(tmp_path / "again.h5", record)
    with h5py.File(STORED / f"{name}.h5") as old, h5py.File(tmp_path / "again.h5") as new:
        old.visit((names := []).append)
        new.visit((new_names := []).append)
        assert sorted(names) == sorted(new_names) and new.attrs["format_version"] == 1
        for dataset in (name for name in names if isinstance(old[name], h5py.Dataset)):
            assert np.array_equal(old[dataset][()], new[dataset][()]) and old[dataset].dtype == new[dataset].dtype
            assert old[dataset].attrs["units"] == new[dataset].attrs["units"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"parameters": np.zeros((2, 143))}, r"'parameters' has the wrong shape \(2, 143\), not \(n, 144\)"),
        ({"side": np.array(["left"])}, "'side' has the wrong shape"),
        ({"detail": np.full((2, 5, 3), "x")}, "'detail' does not hold numbers"),
    ],
)
def test_a_field_of_the_wrong_shape_is_refused(changes, words):
    with pytest.raises(pinna.PinnaError, match=words):
        replace(next(pinna.sample(2)), **changes)


def test_a_dataset_that_a_user_added_is_kept(tmp_path):
    pinna.write(path := tmp_path / "ears.h5", pinna.sample(3))
    with h5py.File(path, "r+") as file:
        file["age"] = [20, 30, 40]
    pinna.write(tmp_path / "some.h5", pinna.cat(ears.take(slice(1, None)) for ears in pinna.read([path, path])))
    assert pinna.load(tmp_path / "some.h5").rows["age"].tolist() == [30, 40, 30, 40]


def test_a_batch_of_plain_arrays_serves_as_a_record(rig):
    ears = next(pinna.sample(2))
    batch = pinna.Batch("parameters", dict(ears.rows), dict(ears.shared), rig.digest)
    assert np.array_equal(next(pinna.mesh([batch])).vertices, rig.vertices(ears.parameters))
    assert len(pinna.measurements([batch])) == len(pinna.score([batch], batch)) == 2


def test_a_stage_takes_one_record_as_it_takes_many():
    ears = next(pinna.sample(2))
    (meshes,) = pinna.mesh(ears)
    (views,) = pinna.render(meshes, pinna.Cameras.standard(1, 16))
    assert [len(each) for each in (*pinna.pack(views), *pinna.cat(ears), pinna.measurements(ears))] == [2, 2, 2]
    assert pinna.stats(pinna.score(ears, meshes)).summary.columns["max"].tolist() == [0, 0, 0]


@pytest.mark.parametrize("way", ["file", "stream", "joined", "ear by ear"])
def test_fits_of_different_heads_share_a_file(tmp_path, way, monkeypatch):
    parts = [fits_on(0, "lone"), fits_on(80, "a"), fits_on(100, "b"), fits_on(80, "again")]
    path = tmp_path / "all.h5"
    if way == "stream":
        stream.write(pipe := io.BytesIO(), [*parts[:2], join(parts[2:])])
        path.write_bytes(pipe.getvalue())
    else:
        pinna.write(path, join(parts) if way == "joined" else parts)
        with h5py.File(path) as file:
            assert file.attrs["format_version"] == 2 and file["head_number"][()].tolist() == [0, 0, 1, 1, 2, 2, 1, 1]
    if way == "ear by ear":
        monkeypatch.setattr(hdf5, "MAX_BATCH_ROWS", 1)
        assert all(len(set(ear.shared) - {"names"}) <= 2 for ear in pinna.read(path))
    assert radii(pinna.load(path)) == [None, None, 80, 80, 100, 100, 80, 80]


def test_the_fits_of_one_head_keep_the_first_format(tmp_path):
    left, right = fits_on(80, "a").take(slice(1)), fits_on(80, "a").take(slice(1, 2))
    pinna.write(tmp_path / "both.h5", [left, right])
    with h5py.File(tmp_path / "both.h5") as file:
        assert file.attrs["format_version"] == 1 and "head_number" not in file
        assert np.array_equal(file["head/vertices"], pinna.load(tmp_path / "both.h5").shared["head/vertices"])


def test_the_stored_file_of_several_heads_opens():
    fits = pinna.load(STORED / "fits.h5")
    assert radii(fits) == [None, None, 80, 80, 100, 100] and fits.id[2] == "a-left"


def test_a_head_number_must_name_a_head(tmp_path):
    pinna.write(path := tmp_path / "all.h5", [fits_on(0, "lone"), fits_on(80, "a")])
    with h5py.File(path, "r+") as file:
        file["head_number"][0] = 7
    with pytest.raises(pinna.PinnaError, match="'head7/vertices' is missing"):
        pinna.load(path)


def test_any_format_and_any_folder_is_read(tmp_path, rig):
    ears = next(pinna.sample(3))
    pinna.write_parameters(tmp_path / "ears.csv", [ears])
    pinna.write_meshes(f"{tmp_path}/meshes/", pinna.mesh([ears]))
    pinna.write_table(tmp_path / "measures.csv", pinna.measurements([ears]))
    assert np.array_equal(pinna.load(tmp_path / "ears.csv").parameters, ears.parameters)
    (tmp_path / "meshes/ball.sofa").symlink_to(STORED / "ball.sofa")
    assert pinna.load(tmp_path / "meshes").vertices == pytest.approx(rig.vertices(ears.parameters), abs=1e-5)
    assert pinna.load(tmp_path / "measures.csv").id.tolist() == ears.id.tolist()
    assert pinna.score(ears, tmp_path / "ears.csv").columns["hausdorff"].tolist() == [0, 0, 0]
    assert pinna.score(ears, tmp_path / "meshes").columns["hausdorff"] == pytest.approx(0, abs=1e-5)

    for row in (2, 0, 1):
        pinna.write(tmp_path / f"{row}.h5", ears.take(slice(row, row + 1)))
    with pytest.warns(pinna.PinnaWarning, match="read 3 files .* left out those such as ears.csv"):
        assert pinna.load(tmp_path).id.tolist() == ears.id.tolist()


def test_a_warning_points_at_the_callers_line_unless_a_note_hears_it(tmp_path, rig):
    pinna.write_mesh(path := tmp_path / "ear.ply", pinna.Mesh(rig.rest / 1000, rig.faces))
    with pytest.warns(pinna.PinnaWarning, match="took it to be in m") as caught:
        pinna.load(path)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error", category=pinna.PinnaWarning):
        pinna.load(path, note=(notes := []).append)
    assert notes == [str(caught[0].message)]


def test_a_long_table_is_one_group_under_its_inputs_name(tmp_path):
    pinna.write(path := tmp_path / "long.h5", pinna.Table.of({"mean": row / 7} for row in range(5000)))
    assert pinna.stats(pinna.read(path)).summary.columns["n"].tolist() == [5000]
    found = pinna.stats([pinna.measurements(pinna.read(STORED / name)) for name in ("parameters.h5", "fit.h5")])
    assert [group.name for group in found.groups] == ["parameters", "fit"]


def test_a_head_with_axes_needs_the_second_format(tmp_path):
    fits = fits_on(80, "a")
    pinna.write(tmp_path / "a.h5", replace(fits, head=np.full(2, replace(fits.head[0], axes=np.eye(3)))))
    with h5py.File(tmp_path / "a.h5") as file:
        assert file.attrs["format_version"] == 2


def test_packed_pictures_serve_as_arrays():
    views = pinna.load(io.BytesIO((STORED / "views.h5").read_bytes()))
    assert np.array_equal(views.image[-1], np.asarray(views.image)[9])
    assert 170 < np.nanmedian(pinna.millimetres(views.depth)) < 210


def test_a_surface_file_that_cannot_be_written_is_refused_before_the_solve(tmp_path):
    settings, reports = pinna.Settings(frequencies=(200,), keep_mesh=True), []
    with pytest.raises(pinna.PinnaError, match="folder is missing"):
        pinna.hrtf(pinna.read(STORED / "head.h5"), settings, surface=tmp_path / "no/s.h5", progress=reports.append)
    assert [report.stage for report in reports] == ["grading"]
