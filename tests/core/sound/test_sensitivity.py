from dataclasses import replace

import numpy as np
import pytest

import pinna
from pinna.data.directions import named_grid, unit_vectors
from pinna.sound import audibility

L2 = pinna.Metrics(["l2"])


@pytest.mark.slow
def test_the_protocol_tells_a_control_from_none(tmp_path):
    metrics = pinna.Metrics(["gmcos"])
    seen = []
    result = pinna.sensitivity("fm", "carrier", metrics=metrics, instances=2, progress=seen.append)
    (row,) = result.correlations.each_row()
    assert row["pearson"] > 0.9 and row["consistency"] < 2 and "proxy" in row["against"] and len(seen) == 11
    for step in range(4):
        for take in range(2):
            pinna.write_sound(tmp_path / f"{step} take {take}.wav", pinna.texture("pops", seed=(step, take)))
    assert pinna.sensitivity(tmp_path, metrics=metrics).correlations.columns["consistency"] > 30


def test_a_curve_is_the_mean_distance_from_the_anchor(tmp_path):
    result = pinna.sensitivity("fm", metrics=L2, settings=4, instances=2, controls={"index": 0}, seed=5)

    def apart(one, other):
        clips = (pinna.texture("fm", {"carrier": step / 3, "index": 0}, (5, step, n)) for step, n in (one, other))
        return pinna.sound_distance(*clips, L2)["l2"]

    curve = [np.mean([apart((0, n), (step, n)) for n in range(2)]) for step in (1, 2, 3)]
    within = np.mean([apart((step, 0), (step, 1)) for step in (1, 2, 3)])
    assert result.distances.columns["l2"] == pytest.approx(curve, rel=1e-4)
    (row,) = result.correlations.each_row()
    assert row["id"] == "fm carrier" and row["pearson"] == pytest.approx(np.corrcoef([1, 2, 3], curve)[0, 1], rel=1e-3)
    assert row["consistency"] == pytest.approx(100 * within / max(curve), rel=1e-3)
    assert result.sections == [result.correlations, result.distances]
    pinna.plot_sensitivity(str(tmp_path / "curves.svg"), result)
    assert "fm carrier: distance from setting 0" in (tmp_path / "curves.svg").read_text()


def test_ranks_come_by_value_or_by_number(tmp_path):
    (tmp_path / "ranks.csv").write_text("setting,rank\n1,3\n2,1\n2,3\n3,1\n")
    for ranks in ({0.25: 3, 0.5: 2, 0.75: 1}, tmp_path / "ranks.csv"):
        result = pinna.sensitivity("fm", "carrier", metrics=L2, settings=5, instances=1, ranks=ranks)
        (row,) = result.correlations.each_row()
        assert row["pearson"] == pytest.approx(np.corrcoef([3, 2, 1], result.distances.columns["l2"][:3])[0, 1])
        assert row["pearson"] < -0.9 and row["against"] == "listeners' ranks"


@pytest.mark.parametrize(
    ("subject", "options", "words"),
    [
        ("rain", {}, "no texture, ear parameter or file"),
        ("fm", {"control": "speed"}, "no control 'speed'"),
        ("fm", {"controls": {"carrier": 1}}, "cannot be set too"),
        ("fm", {"settings": 3}, "`settings` is 3"),
        ("fm", {"ranks": {0.1: 1, 0.2: 2}}, "fewer than three"),
        ("tragus.scale", {"control": "rate"}, "only a texture"),
        ("tragus.scale", {"reach": 0}, "would not move it"),
        ([], {}, "no ears"),
        ([], {"ranks": {}}, "no settings to rank"),
    ],
)
def test_what_cannot_be_studied(subject, options, words):
    with pytest.raises(pinna.PinnaError, match=words):
        pinna.sensitivity(subject, metrics=L2, instances=1, **options)


@pytest.fixture
def solves(monkeypatch):
    """The ears that are solved. In place of the solver, an ear's `tragus.scale` is its gain, so the LSD is known."""
    ears = []

    def hrtf(batches, settings, side, note):
        ears.extend(batches)
        positions = named_grid("horizontal")[::15]
        gain = batches[0].parameters[0, pinna.NAMES.index("tragus.scale")]
        hrirs = gain * (2 + unit_vectors(positions)[:, 1])[:, None, None] * np.eye(1, 64)
        return pinna.Hrtf(positions, (side,), np.array([[0, 70.0, 0]]), hrirs, 16000)

    monkeypatch.setattr(audibility, "head", lambda batches, **_: batches)
    monkeypatch.setattr(audibility, "hrtf", hrtf)
    return ears


def with_scales(*scales):
    rows = np.tile(pinna.DEFAULT, (len(scales), 1))
    rows[:, pinna.NAMES.index("tragus.scale")] = scales
    return rows


def test_a_sweep_starts_from_its_base_and_resumes(solves, tmp_path):
    pinna.write(tmp_path / "base.h5", [pinna.parameter_batch(["mine"], with_scales(2))])
    options = {"metrics": L2, "settings": 4, "instances": 1, "reach": -0.9, "keep": str(tmp_path / "kept")}
    result = pinna.sensitivity("tragus.scale", base=tmp_path / "base.h5", **options)
    columns = result.distances.columns
    assert columns["answer"].tolist() == ["floor: remeshed", "-0.3", "-0.6", "-0.9"]
    assert columns["lsd"] == pytest.approx(20 * np.log10(2 / np.array([2, 1.7, 1.4, 1.1])))
    assert result.correlations.columns["pearson"].min() > 0.95 and len(solves) == 5
    again = pinna.sensitivity("tragus.scale", base=pinna.load(tmp_path / "base.h5"), **options)
    assert again.distances.columns["l2"] == pytest.approx(columns["l2"]) and len(solves) == 5


@pytest.mark.slow
def test_each_network_answers_for_each_ear(solves, tmp_path):
    ears = pinna.parameter_batch(["a", "b", "c"], with_scales(2, 4, 1))
    exact = ears.as_type(pinna.Predictions, target=ears.parameters, network=np.array(["exact"] * 3))
    refined = replace(exact, unrefined=with_scales(1, 2, 1), network=np.array(["half"] * 3))
    pinna.write(tmp_path / "refined.h5", [refined])
    result = pinna.sensitivity([exact.parts(1), tmp_path / "refined.h5"], metrics=L2, ears=2, instances=2)
    means = result.means.columns
    answers = ["floor: remeshed", "template", "exact", "half", "half refined", "scale: another instance"]
    assert means["answer"].tolist() == answers and len(result.distances) == 12 and result.correlations is None
    assert means["lsd"] == pytest.approx(6.0206 * np.array([0, 1.5, 0, 1, 0, np.nan]), rel=1e-4, nan_ok=True)
    pinna.plot_sensitivity(tmp_path / "bars.svg", result)
    assert "half refined" in (tmp_path / "bars.svg").read_text()


def test_an_ear_of_an_unknown_rig_is_not_moved_to_another(solves):
    stranger = replace(pinna.parameter_batch(["mine"], with_scales(1)), rig="0123")
    with pytest.raises(pinna.PinnaError, match="another rig"):
        pinna.sensitivity("tragus.scale", metrics=L2, instances=1, base=stranger)
