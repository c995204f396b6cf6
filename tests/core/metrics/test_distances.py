import h5py
import numpy as np
import pytest
import trimesh
from scipy import stats
from scipy.spatial.distance import cdist

import pinna
from pinna.metrics.groups import groups
from pinna.metrics.pairs import Pair
from pinna.metrics.scores import scored_pairs
from pinna.metrics.statistics import summary, t_tests

NO_FACES = np.empty((0, 3), int)


def test_mean_and_median_follow_the_larger_maximum():
    a = pinna.Mesh(np.array([[0.0, 0, 0], [1.5, 0, 0]]), NO_FACES)
    b = pinna.Mesh(np.array([[0.0, 0, 0], [0, 0.5, 0], [0, 0, 1.5], [0, 0, 10]]), NO_FACES)
    expected = {"hausdorff": 10, "mean": 3, "median": 1, "a_to_b": 1.5, "b_to_a": 10, "chamfer": 1.875}
    expected |= {"rms": (102.5 / 4) ** 0.5, "completeness_1mm": 0.5, "completeness_2mm": 0.75}
    assert pinna.distance(a, b) == pytest.approx(expected)
    assert pinna.distance(b, a)["mean"] == 3


def test_is_exact():
    a, b = np.random.default_rng(0).normal(size=(2, 500, 3))
    result = pinna.distance(pinna.Mesh(a, NO_FACES), pinna.Mesh(b, NO_FACES))
    assert (result["a_to_b"], result["b_to_a"]) == pytest.approx((cdist(a, b).min(1).max(), cdist(a, b).min(0).max()))


def test_concentric_spheres_are_their_gap_apart_on_the_surface():
    inner, outer = trimesh.creation.icosphere(4, 10), trimesh.creation.uv_sphere(10.3, [80, 80])
    a, b = (pinna.Mesh(sphere.vertices, sphere.faces) for sphere in (inner, outer))
    assert pinna.distance(a, b, surface=True)["hausdorff"] == pytest.approx(0.3, abs=0.02)
    assert pinna.distance(a, b)["hausdorff"] > 0.4


def test_regions_find_the_part_that_moved_even_in_a_mirrored_stl(rig, tmp_path):
    parameters = pinna.DEFAULT.copy()
    parameters[pinna.NAMES.index("shape.lobulus_form")] = 0.5
    pinna.write_mesh(tmp_path / "a.stl", pinna.Mesh(rig.vertices(parameters), rig.faces).mirrored())
    cloud = pinna.Mesh(rig.rest, NO_FACES).mirrored()
    ((_, rows),) = scored_pairs([Pair({"id": "a"}, pinna.read_mesh(tmp_path / "a.stl"), cloud, rig)], by_region=True)
    assert max(rows, key=lambda row: row["mean"])["region"] == "lobulus"
    assert next(row for row in rows if row["region"] == "tragus")["hausdorff"] < 1e-4


def test_t_tests_match_scipy_and_pair_by_id():
    x, y = np.random.default_rng(1).normal([[1], [1.2]], 0.3, (2, 30))
    first = pinna.Table.of(({"id": f"e{i}", "error": v} for i, v in enumerate(x)), "x.csv")
    second = pinna.Table.of(reversed([{"id": f"e{i}", "error": v} for i, v in enumerate(y)]), "y.csv")
    found = groups([first, second])
    for row, expected in zip(t_tests(found), (stats.ttest_ind(y, x), stats.ttest_rel(y, x)), strict=True):
        assert (row["t"], row["p"], row["df"]) == pytest.approx((expected.statistic, expected.pvalue, expected.df))
    assert (summary(found)[0]["sd"], summary(found)[0]["q3"]) == pytest.approx((x.std(ddof=1), np.quantile(x, 0.75)))
    assert [row["test"] for row in t_tests(groups([first, second.take(slice(5, None))]))] == ["independent"]


def test_networks_meet_only_unrefined():
    def run(name):
        figures = np.random.default_rng(len(name)).random((5, 2))
        return pinna.Table.of({"network": name, "hausdorff": a, "unrefined_hausdorff": b} for a, b in figures)

    met = {(row["group"], row["versus"]) for row in t_tests(groups([run("a"), run("bb")], ["hausdorff"]))}
    assert met == {("bb", "a"), ("a refined", "a"), ("bb refined", "bb")}


def test_rows_with_no_id_are_never_paired():
    found = groups(
        [pinna.Table.of(({"error": x + shift + x**2 / 99} for x in range(9)), f"{shift}.csv") for shift in (0, 1)]
    )
    assert [row["test"] for row in t_tests(found)] == ["independent"]


@pytest.mark.parametrize("labels", [{}, {"band": "all"}])
def test_a_blank_cell_costs_its_row_alone(labels):
    (x, y), notes = np.random.default_rng(1).normal(1, 0.3, (2, 9)), []
    x[3] = np.nan
    both = [pinna.Table.of(({"id": f"e{i}", **labels, "lsd": v} for i, v in enumerate(z)), "a.csv") for z in (x, y)]
    found = groups(both, note=notes.append)
    assert [row[key] for row in summary(found) for key in ("n", "mean")] == pytest.approx(
        [8, np.nanmean(x), 9, y.mean()]
    )
    expected = [test(y, x, nan_policy="omit").pvalue for test in (stats.ttest_ind, stats.ttest_rel)]
    assert [row["p"] for row in t_tests(found)] == pytest.approx(expected) and "1 of 9" in notes[0]


@pytest.mark.parametrize(
    ("metrics", "unit"), [(["lsd"], "dB"), (["rms"], "mm"), (["lsd", "rms"], "that of the row's metric")]
)
def test_stored_statistics_have_their_metrics_unit(tmp_path, metrics, unit):
    parts = [pinna.Table.of(summary(groups([pinna.Table.of([{metric: 1.0}, {metric: 2.0}])]))) for metric in metrics]
    pinna.write(tmp_path / "stats.h5", parts)
    with h5py.File(tmp_path / "stats.h5") as file:
        assert [file[name].attrs["units"] for name in ("mean", "sd", "max", "n")] == [unit, unit, unit, "1"]
