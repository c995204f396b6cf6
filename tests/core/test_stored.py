"""The files in tests/stored/ are never made anew: every later pinna must open them.

fits.h5 and absorbing.h5 have format version 2, and the others version 1.
"""

from pathlib import Path

import h5py
import numpy as np
import pytest

import pinna
from pinna.files.batch import KINDS
from pinna.solver.responses import responses
from pinna.solver.solution import Solution

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.h5")), ids=lambda path: path.name)
def test_each_opens_whole(path):
    batch = pinna.load(path)
    with h5py.File(path) as file:
        file.visit((names := []).append)
        for name in (name for name in names if isinstance(file[name], h5py.Dataset)):
            stored = file[name].asstr() if file[name].dtype == object else file[name]
            assert np.array_equal({**batch.rows, **batch.shared}[name], stored[()])


def test_every_kind_is_there():
    assert {pinna.load(path).kind for path in STORED.glob("*.h5")} == set(KINDS)


def test_they_still_mean_the_same():
    parameters, views = pinna.load(STORED / "parameters.h5"), pinna.load(STORED / "views.h5")
    assert np.array_equal(
        pinna.load(STORED / "parameters.stream").rows["parameters"], parameters.rows["parameters"][:2]
    )
    (again,) = pinna.render([parameters], views.cameras)
    assert np.abs(np.asarray(again.rows["depth"], int) - np.asarray(views.rows["depth"])).max() <= 1

    (answers,) = pinna.predict(
        pinna.read(STORED / "dataset.h5"), pinna.Network.of(pinna.load(STORED / "network.h5")), refine=False
    )
    assert answers.rows["parameters"] == pytest.approx(
        pinna.load(STORED / "predictions.h5").rows["parameters"], abs=1e-6
    )
    assert len(next(pinna.mesh(pinna.read(STORED / "fit.h5")))) == 1

    sofa = pinna.read_sofa(STORED / "ball.sofa")
    assert responses(Solution.of(pinna.load(STORED / "surface.h5")), sofa.positions).values == pytest.approx(
        sofa.values, rel=1e-3
    )
    settings = pinna.Settings(frequencies=(200, 400), keep_mesh=True)
    solved = pinna.hrtf(pinna.Head.of(pinna.load(STORED / "head.h5")), settings, positions=sofa.positions)
    assert solved.values == pytest.approx(sofa.values, rel=5e-3)


def test_linear_elements_that_absorb_give_the_responses_beside_them():
    sofa = pinna.read_sofa(STORED / "absorbing.sofa")
    found = pinna.hrtf(pinna.load(STORED / "absorbing.h5"), positions=sofa.positions)
    assert found.values == pytest.approx(sofa.values, abs=5e-4)
    with h5py.File(STORED / "absorbing.h5") as file:
        assert file.attrs["format_version"] == 2


def test_the_first_versions_bands_give_their_responses_at_any_rate():
    """The file has two bands of constant elements, solved at every bin of the responses beside it."""
    stored, sofa = pinna.load(STORED / "bands.h5"), pinna.read_sofa(STORED / "bands.sofa")
    solved_bins = sofa.bins[sofa.bins <= sofa.solved_up_to][1:]  # that version set 0 Hz to 1
    for rate, taps in ((48000, 256), (96000, 512)):
        found = pinna.hrtf(stored, pinna.Settings(rate, taps), positions=sofa.positions)
        assert np.abs(found.spectra(solved_bins)) == pytest.approx(np.abs(sofa.spectra(solved_bins)), rel=0.01)

    stored.bands[-1].pressure[-1] = np.nan
    with pytest.warns(pinna.PinnaWarning, match="solved anew"):
        again = pinna.hrtf(stored, positions=sofa.positions)
    assert np.abs(again.spectra(solved_bins[:-1])) == pytest.approx(np.abs(sofa.spectra(solved_bins[:-1])), rel=0.05)


@pytest.mark.parametrize(
    ("name", "attribute", "value", "line", "words"),
    [
        ("views.h5", "format_version", 3, "show", "format version 3"),
        ("fit.h5", "rig", "0123", "head", "another rig"),
        ("predictions.h5", "rig", "0123", "sensitivity", "another rig"),
        ("predictions.h5", "rig", "0123", "show -o p.png", "another rig"),
        ("views.h5", "rig", "0123", "predict", "another rig"),
    ],
)
def test_newer_formats_and_other_rigs_are_refused_by_name(shell, name, attribute, value, line, words):
    (shell.folder / name).write_bytes((STORED / name).read_bytes())
    with h5py.File(shell.folder / name, "r+") as file:
        file.attrs[attribute] = value
    shell.refuses(f"pinna {line} {name}", words)
