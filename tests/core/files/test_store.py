import io

import h5py
import numpy as np
import pytest

import pinna
from pinna.data.joining import join
from pinna.files import store, stream

CAMERAS = pinna.Cameras.standard(3, 32)


@pytest.fixture
def path(tmp_path):
    pinna.write(tmp_path / "views.h5", pinna.render(pinna.sample(5), CAMERAS))
    return tmp_path / "views.h5"


def streamed(batches):
    stream.write(pipe := io.BytesIO(), batches)
    return pipe.getvalue()


def load(data):
    return join(list(store.read(io.BufferedReader(io.BytesIO(data)))))


def test_plain_h5py_reads_what_was_drawn(path, rig):
    with h5py.File(path) as file:
        image, depth = pinna.rasterise(rig.vertices(file["parameters"][3]), rig.faces, CAMERAS)
        assert np.array_equal(file["image"][3], image) and np.array_equal(file["depth"][3], depth)
        assert file["depth"].attrs["step"] <= 0.004
        assert (file.attrs["kind"], file.attrs["format_version"], file.attrs["rig"]) == ("views", 1, rig.digest)
        assert all("units" in dataset.attrs for dataset in file.values())


def test_pictures_stored_by_another_program_read_the_same(path):
    before = np.asarray(pinna.load(path).rows["depth"])
    with h5py.File(path, "r+") as file:
        attributes = dict(file.pop("depth").attrs)
        file["depth"] = before
        file["depth"].attrs.update(attributes)
    assert np.array_equal(pinna.load(path).rows["depth"], before)


def test_streams_round_trip_and_may_follow_each_other(path):
    data = streamed(pinna.read(path))
    assert load(data + data).rows["depth"].chunks == 2 * pinna.load(path).rows["depth"].chunks


def test_a_stream_cut_anywhere_is_refused(path):
    data = streamed(pinna.read(path))
    for length in (0, 3, 8, 12, 100, len(data) // 2, len(data) - 16, len(data) - 1):
        with pytest.raises(pinna.PinnaError):
            load(data[:length])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data + data, "end to end"),
        (lambda data: data[: len(data) // 2], "cut off"),
        (lambda data: stream.MAGIC + b"\xff" * 8, "damaged"),
        (lambda data: b"ply\nformat ascii", "neither"),
    ],
)
def test_broken_files_are_refused(path, change, words):
    with pytest.raises(pinna.PinnaError, match=words):
        load(change(path.read_bytes()))


def test_newer_formats_and_links_are_refused(path):
    with h5py.File(path, "r+") as file:
        file["extra"] = h5py.ExternalLink("other.h5", "/id")
    with pytest.raises(pinna.PinnaError, match="link"):
        pinna.load(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(pinna.PinnaError, match="version 3"):
        pinna.load(path)


def test_parameters_go_by_name(tmp_path, rig):
    rows, names = {"id": np.array(["a"]), "parameters": np.array([[1.1, 0.5]])}, ["tragus.scale", "pose.location.x"]
    pinna.write(tmp_path / "few.h5", pinna.Batch("parameters", rows, {"names": np.array(names)}, rig.digest))
    ear = dict(zip(pinna.NAMES, pinna.load(tmp_path / "few.h5").rows["parameters"][0]))
    assert (ear["tragus.scale"], ear["pose.location.x"], ear["lobulus.scale"]) == (1.1, 0.5, 1)


def test_a_failed_write_keeps_the_old_file(path):
    def failing():
        yield from pinna.sample(2)
        raise KeyboardInterrupt

    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        pinna.write(path, failing())
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_what_reading_would_refuse_is_not_written(tmp_path):
    (ears,) = pinna.sample(2)
    ears.parameters[1, 0] = np.nan
    with pytest.raises(pinna.PinnaError, match="of ear s0-000001 is NaN"):
        pinna.write(tmp_path / "ears.h5", ears)
    assert not any(tmp_path.iterdir())
