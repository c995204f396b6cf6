"""Each piece of the boundary operator against the formula in its docstring."""

import numpy as np
import pytest
import trimesh
from scipy.integrate import quad

import pinna
from pinna.solver.ewald import KAISER_BETA, EwaldSplit
from pinna.solver.far import FarField
from pinna.solver.field import transfer
from pinna.solver.integrals import static_integrals
from pinna.solver.near import NearField
from pinna.solver.pairs import pairs_within
from pinna.solver.panels import Panels
from pinna.solver.solver import right_hand_side

K = 0.1  # per mm; 5.5 kHz


@pytest.fixture(scope="module")
def panels():
    sphere = trimesh.creation.icosphere(2, 30)
    return Panels(pinna.Mesh(np.array(sphere.vertices) * [1, 0.8, 1.2], np.array(sphere.faces)))


def direct(panels, panel, x, n_x):
    """S, K, K' and N (4, n) of one panel at points x off it, by a fine quadrature of G's own derivatives."""
    fine = panels.quadrature(1.0)
    own = fine.panel_of_points() == panel
    offsets, n_y = x[:, None] - fine.points[own], panels.normals[panel]
    r = np.linalg.norm(offsets, axis=2)
    green = np.exp(1j * K * r) / (4 * np.pi * r)
    first = green * (1j * K - 1 / r) / r
    second = green * (3 / r**2 - 3j * K / r - K**2)
    along_x, along_y = np.sum(offsets * n_x[:, None], 2), offsets @ n_y
    hypersingular = -first * (n_x @ n_y)[:, None] - second * along_x * along_y / r**2
    return np.array([green, -first * along_y, first * along_x, hypersingular]) @ fine.weights[own]


def relative_error(ours, exact):
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


def test_exact_panel_integrals_match_a_fine_quadrature():
    panels = Panels(pinna.Mesh(np.array([[0, 0, 0], [3, 0, 1], [1, 2, 0.0]]), np.array([[0, 1, 2]])))
    fine, x, along = panels.quadrature(0.05), np.array([1.0, 0.3, 1.5]), np.array([0.6, 0, 0.8])

    def layers(x):
        r = np.linalg.norm(x - fine.points, axis=1)
        return np.array([1 / r, (x - fine.points) @ panels.normals[0] / r**3]) @ fine.weights

    expected = [*layers(x), *(layers(x + 1e-5 * along) - layers(x - 1e-5 * along)) / 2e-5]
    assert static_integrals(x, along, panels.corners[0], panels.normals[0], False) == pytest.approx(expected, rel=1e-5)


def test_the_smooth_kernel_is_the_greens_function_averaged_over_a_ball():
    split = EwaldSplit(cell=5.0, k_max=2 * K)
    cutoff = split.cutoff

    def over_shells(of_shell):
        def integrand(s):
            return (np.i0(KAISER_BETA * np.sqrt(1 - (s / cutoff) ** 2)) - 1) * s * s * of_shell(s)

        return quad(integrand, 0, cutoff, complex_func=True, epsrel=1e-6)[0]

    def on_shell(r, s):
        return np.exp(1j * K * max(r, s)) / (4 * np.pi * max(r, s)) * np.sinc(K * min(r, s) / np.pi)

    radii = np.array([0, 0.3, 0.7, 1.5]) * cutoff
    averages = np.array([over_shells(lambda s, r=r: on_shell(r, s)) for r in radii])
    assert split.smooth(K, radii) == pytest.approx(averages / over_shells(lambda s: np.sinc(K * s / np.pi)), rel=1e-3)


def test_pairs_are_those_within_reach(panels):
    reach = np.random.default_rng(0).uniform(1, 20, len(panels))
    rows, columns = np.nonzero(np.linalg.norm(panels.centres[:, None] - panels.centres, axis=2) < reach)
    pairs = pairs_within(panels.centres, reach)
    assert np.array_equal(pairs.columns, columns) and np.array_equal(np.diff(pairs.starts), np.bincount(rows))


@pytest.mark.parametrize("coupling", [0, 1 / K])
def test_near_and_far_add_up_to_the_direct_integrals(panels, coupling):
    split = EwaldSplit(cell=5.0, k_max=2 * K)
    quadrature, c = panels.quadrature(7.0), np.full(len(panels), coupling, np.float32)
    unit, others = (np.arange(len(panels)) == 0).astype(np.complex64), slice(1, None)
    ours = sum(field(panels, quadrature, split).at(K, c) @ unit for field in (NearField, FarField))
    _, double, _, hypersingular = direct(panels, 0, panels.centres[others], panels.normals[others])
    assert relative_error(ours[others], double + 1j * coupling * hypersingular) < 1e-3


def test_the_right_hand_side_and_the_field_follow_the_direct_integrals(panels):
    unit, c = (np.arange(len(panels)) == 0).astype(float), np.full(len(panels), 1 / K, np.float32)
    single, _, adjoint, _ = direct(panels, 0, panels.centres[1:], panels.normals[1:])
    ours = right_hand_side(panels.arrays, panels.quadrature(3.0), unit, K, c)
    assert relative_error(ours[1:], -(single + 1j / K * adjoint)) < 1e-4

    targets, pressure = 4 * panels.centres, 2 + 3j
    radii = np.linalg.norm(targets, axis=1)
    single, double, _, _ = direct(panels, 0, targets, panels.normals)
    exact = (pressure * double - single) / (np.exp(1j * K * radii) / (4 * np.pi * radii))
    assert relative_error(transfer(panels, pressure * unit, unit, K, targets), exact.conj()) < 1e-3
