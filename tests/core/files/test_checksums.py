import io
from pathlib import Path

import h5py
import numpy as np
import pytest

import pinna
from pinna.files import store, stream

STORED = Path(__file__).parents[2] / "stored"


def contents(batch):
    arrays = {name: np.asarray(values).tolist() for name, values in {**batch.rows, **batch.shared}.items()}
    return batch.kind, batch.rig, batch.history, arrays


def flipped(data, place, bit=1):
    return data[:place] + bytes([data[place] ^ 1 << bit]) + data[place + 1 :]


@pytest.mark.parametrize("form", ["file", "stream"])
@pytest.mark.parametrize(
    "name", ["head", pytest.param("views", marks=pytest.mark.slow), pytest.param("surface", marks=pytest.mark.slow)]
)
def test_no_changed_bit_changes_what_is_read(tmp_path, name, form):
    batch, path, random = pinna.load(STORED / f"{name}.h5"), tmp_path / "copy.h5", np.random.default_rng(0)
    pinna.write(path, batch)
    stream.write(pipe := io.BytesIO(), [batch])
    data, refused = path.read_bytes() if form == "file" else pipe.getvalue(), 0
    for place in random.choice(np.flatnonzero(np.frombuffer(data, np.uint8)), 60):
        path.write_bytes(flipped(data, place, random.integers(8)))
        try:
            assert contents(pinna.load(path)) == contents(batch)
        except pinna.PinnaError as error:
            assert "copy.h5" in str(error)
            refused += 1
    assert refused > 45


@pytest.mark.parametrize("name", ["transform", "side", "history"])
def test_every_way_of_reading_verifies(tmp_path, name):
    fit = pinna.load(STORED / "fit.h5")
    pinna.write(path := tmp_path / "fit.h5", fit)
    wanted = {"transform": fit.rows["transform"].tobytes(), "side": b"left\0", "history": fit.history[0].encode()}[name]
    path.write_bytes(flipped(path.read_bytes(), path.read_bytes().index(wanted) + 2))
    with pytest.raises(pinna.PinnaError, match="damaged"):
        pinna.load(path)
    with pytest.raises(pinna.PinnaError, match="damaged"), store.random_access(path) as reader:
        reader.read(0, 1)


@pytest.mark.parametrize("rewritten", [False, True])
def test_pictures_are_verified_even_where_they_are_only_copied(tmp_path, rewritten):
    (path := tmp_path / "views.h5").write_bytes((STORED / "views.h5").read_bytes())
    if rewritten:
        pinna.write(path, pinna.load(path))
    with h5py.File(path) as file:
        chunk = file["depth"].id.get_chunk_info(0)
    path.write_bytes(flipped(path.read_bytes(), chunk.byte_offset + chunk.size // 2))
    with pytest.raises(pinna.PinnaError, match="picture is damaged"):
        pinna.write(tmp_path / "dataset.h5", pinna.pack(pinna.read(path)))


def test_numbers_may_be_edited_and_text_once_its_checksum_is_gone(tmp_path):
    pinna.write(path := tmp_path / "views.h5", pinna.load(STORED / "views.h5"))
    with h5py.File(path, "r+") as file:
        file["parameters"][0, 9], file["image"][0, 0, 0, 0], file["id"][0] = 0.25, 7, "mine"
    with pytest.raises(pinna.PinnaError, match="delete its attribute 'checksum'"):
        pinna.load(path)
    with h5py.File(path, "r+") as file:
        del file["id"].attrs["checksum"]
    rows = pinna.load(path).rows
    assert (rows["parameters"][0, 9], np.asarray(rows["image"])[0, 0, 0, 0], rows["id"][0]) == (0.25, 7, "mine")
