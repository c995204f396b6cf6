"""What `fit` restores, and how that travels to the head."""

from dataclasses import replace

import canals
import numpy as np
import pytest

import pinna
from pinna.data.joining import join
from pinna.fitting.elastic import surface_of
from pinna.geometry.diffusion import Diffusion
from pinna.geometry.nearest import distances_to
from pinna.restoration.controls import controls_of
from pinna.restoration.network import shipped_restorer
from pinna.restoration.plug import plug
from pinna.restoration.relief import Relief

pytestmark = pytest.mark.slow

QUICK = pinna.Settings(highest=16000, fineness=0.7)


def record_of(scan, **options):
    return pinna.fit_batch(pinna.fit(scan, **options), scan, "ear")


def dtf(a, b):
    return pinna.hrtf_distance(a, b)[0]["dtf"]


@pytest.fixture(scope="module")
def scan(rig, draw):
    """A drawn ear, smoothed as a scanner would."""
    ear = pinna.Mesh(rig.vertices(draw(1, vary=["all"], seed=5)[0]).astype(float), rig.faces)
    smoothing = Diffusion(ear, 0.9)(ear.vertices) - ear.vertices
    return pinna.Mesh(ear.vertices + controls_of(rig).free[:, None] * smoothing, rig.faces)


@pytest.fixture(scope="module")
def fit(scan):
    return record_of(scan)


def test_the_shipped_restorer_is_the_newest_rigs(rig):
    assert shipped_restorer().rig == rig.digest


def test_hidden_skin_sinks_and_open_skin_stays_on_a_valid_ear(fit, rig):
    (as_scanned,), (restored,) = (pinna.mesh(fit, frame="ear", restored=each) for each in (False, True))
    relief = Relief(as_scanned.mesh())
    outward = np.sum(fit.restoration[0] * relief.directions, axis=1)
    assert restored.vertices == pytest.approx(as_scanned.vertices + fit.restoration, abs=1e-4)
    assert outward[relief.occlusion > 0.6].min() < -1 and np.abs(outward[relief.openness > 0.7]).mean() < 0.3
    assert not fit.restoration[0, controls_of(rig).free == 0].any()
    assert not len(surface_of(rig).faults(restored.vertices[0].astype(float)))


def test_the_restoration_is_in_true_millimetres_whatever_the_scans_unit_and_side(fit, scan):
    other = record_of(scan.mirrored().scaled(0.1))
    assert other.side[0] == "right" and np.abs(other.restoration - fit.restoration).mean() < 0.02


def test_a_head_is_restored_unless_it_is_wanted_as_scanned(fit, rig, tmp_path):
    pinna.write(tmp_path / "fit.h5", fit)
    stored, canal = pinna.load(tmp_path / "fit.h5"), controls_of(rig).canal
    for as_scanned in (False, True):
        head = pinna.head(stored, as_scanned=as_scanned)
        ear = next(pinna.mesh(fit, frame="ear", restored=not as_scanned)).vertices[0]
        assert distances_to(head.mesh, ear - ear[canal] + head.microphones["left"]).max() < 1e-3
        assert pinna.is_valid_solid(head.mesh)
        gradient = pinna.ShapeGradient(head, np.ones(head.mesh.vertices.shape), {"left": np.zeros(3)})
        assert gradient.by_parameters(stored)[0, pinna.NAMES.index("pose.location.x")] == pytest.approx(len(ear))


def test_fits_without_a_restoration_join_others_and_refuse_to_show_one(fit, scan):
    bare = replace(fit, restoration=None)
    assert not join([bare, fit]).restoration[0].any()
    assert record_of(scan, detail=False).restoration is None
    for ears in (bare, pinna.sample(1)):
        with pytest.raises(pinna.PinnaError, match="has no restoration"):
            list(pinna.mesh(ears, restored=True))
    with pytest.raises(pinna.PinnaError, match="restoration holds NaN"):
        replace(fit, restoration=np.nan * fit.restoration).check()


@pytest.mark.parametrize(
    ("scan_name", "least_as_scanned"), [("people/hutubs/pp96_left.ply", 3.3), ("ears/aligned/berlin_L.ply", 0)]
)
def test_a_smoothed_ear_comes_near_its_measurement_and_a_complete_one_stays_there(data, scan_name, least_as_scanned):
    """Both are FABIAN's, from which the restorer has not learnt."""
    measured, fit = pinna.read_sofa(data / "people/hutubs/pp96.sofa"), record_of(pinna.read_mesh(data / scan_name))
    as_scanned, restored = (
        dtf(pinna.hrtf(pinna.head(fit, as_scanned=each), QUICK, "left", measured.positions), measured)
        for each in (True, False)
    )
    assert as_scanned > least_as_scanned and restored < min(2.7, as_scanned + 0.05)


def test_a_canal_of_any_depth_is_plugged_at_the_same_level_and_only_once(rig):
    controls = controls_of(rig)
    x, y, z = controls.rest.vertices.T
    tube = np.outer(np.exp(-((np.hypot(x, z) / 3) ** 4)) * (y < 3) * controls.is_outer, [0, -1, 0])
    levels = []
    for depth in (2, 8):
        opened = replace(controls.rest, vertices=controls.rest.vertices + depth * tube)
        plugged = replace(opened, vertices=opened.vertices + plug(opened, controls))
        levels.append(plugged.vertices[controls.canal, 1])
        assert not plug(plugged, controls).any()
    assert np.ptp(levels) < 1 and min(levels) > -1


def test_an_open_canal_sounds_like_a_plugged_one(data):
    scan = pinna.read_mesh(data / "ears/aligned/berlin_L.ply")
    heads = (pinna.head(record_of(canals.opened(scan, depth))) for depth in (0, 12))
    assert dtf(*(pinna.hrtf(head, QUICK, "left", pinna.read_grid("sphere")[::5]) for head in heads)) < 0.7
