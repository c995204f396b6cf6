"""The library refuses in words what would crash it or pass unnoticed."""

import numpy as np
import pytest

import pinna
from pinna.exchange.parameter_tables import read_parameters

CAMERAS = pinna.Cameras.standard(1, 16)
TRIANGLE = np.eye(3), np.array([[0, 1, 2]])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pinna.rasterise(TRIANGLE[0], np.array([[0, 1, 10**8]]), CAMERAS), "names a vertex"),
        (lambda: pinna.rasterise(TRIANGLE[0], np.array([[0, 1, -1]]), CAMERAS), "names a vertex"),
        (lambda: pinna.rasterise(TRIANGLE[0], np.array([[0, 1, 2, 0]]), CAMERAS), "triangles"),
        (lambda: pinna.rasterise(np.nan * TRIANGLE[0], TRIANGLE[1], CAMERAS), "NaN"),
        (lambda: pinna.rasterise(*TRIANGLE, pinna.Cameras(CAMERAS.positions, 2)), "8 to 1024"),
        (lambda: pinna.rasterise(*TRIANGLE, CAMERAS, np.ones((0, 3))), "lamps"),
        (lambda: pinna.Mesh(TRIANGLE[0], TRIANGLE[1] + 1), "names a vertex"),
        (lambda: pinna.template().vertices(np.full(144, np.nan)), "finite"),
        (lambda: pinna.template().jacobian(np.zeros(54)), "144"),
        (lambda: pinna.measure(TRIANGLE[0]), "fit the scan"),
        (lambda: pinna.parameter_batch(["a", "b"], pinna.DEFAULT[None]), "one for each"),
        (lambda: pinna.render(pinna.sample(1), device="gpu"), "auto, cpu, cuda"),
        (lambda: pinna.hrtf(pinna.Head(pinna.Mesh(*TRIANGLE), {}), device="gpu"), "auto, cpu, cuda"),
        (lambda: pinna.hrtf(pinna.Head(pinna.Mesh(*TRIANGLE), {}), ear="L"), "left, right, both"),
        (lambda: next(pinna.mesh(pinna.sample(1), side="Right")), "left, right"),
        (lambda: pinna.measurements("ears.h5"), "takes records.*not str"),
        (lambda: pinna.read_mesh("a.ply", "metres"), "mm, cm, m, in"),
        (lambda: pinna.distance(*[pinna.Mesh(pinna.template().rest / 1000, TRIANGLE[1])] * 2), "true units"),
        (lambda: pinna.Settings(rate=22050), "22050.*44100 to 192000"),
    ],
)
def test_it_says_what_is_wrong(call, words):
    with pytest.raises(pinna.PinnaError, match=words):
        call()


def test_a_tables_ears_can_be_packed(tmp_path):
    ears = next(pinna.sample(2)).rows["parameters"]
    np.savetxt(path := tmp_path / "ears.csv", ears, delimiter=",", header=",".join(pinna.NAMES), comments="")
    for batch in (read_parameters(path), pinna.parameter_batch(["a", "b"], np.asfortranarray(ears))):
        assert np.array_equal(next(pinna.pack(pinna.render([batch], CAMERAS))).rows["parameters"], ears)
