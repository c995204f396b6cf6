"""Each piece of the boundary operator against the formula in its docstring."""

import numpy as np
import pytest
import trimesh
from scipy.integrate import quad

import pinna
from pinna.solver.convolution import Convolution
from pinna.solver.elements import Constant, Linear
from pinna.solver.ewald import KAISER_BETA, EwaldSplit
from pinna.solver.field import Run, irradiated, radiated
from pinna.solver.integrals import linear_integrals, static_integrals
from pinna.solver.pairs import pairs_within
from pinna.solver.panels import Panels
from pinna.solver.solver import Solver

K = 0.1  # per mm; 5.5 kHz


@pytest.fixture(scope="module")
def egg():
    sphere = trimesh.creation.icosphere(2, 30)
    return pinna.Mesh(np.array(sphere.vertices) * [1, 0.8, 1.2], np.array(sphere.faces))


def direct(elements, node, x, n_x, k=K):
    """S, K, K' and N (4, n) of one basis function at points x off it, by a fine quadrature of G's own derivatives."""
    fine = elements.samples(elements.panels.quadrature(1.0))
    row = fine.basis[[node]]
    own = row.indices
    offsets, n_y = x[:, None] - fine.points[own], fine.normals[own]
    r = np.linalg.norm(offsets, axis=2)
    green = np.exp(1j * k * r) / (4 * np.pi * r)
    first = green * (1j * k - 1 / r) / r
    second = green * (3 / r**2 - 3j * k / r - k**2)
    along_x, along_y = np.sum(offsets * n_x[:, None], 2), np.sum(offsets * n_y, 2)
    hypersingular = -first * (n_x @ n_y.T) - second * along_x * along_y / r**2
    return np.array([green, -first * along_y, first * along_x, hypersingular]) @ row.data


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


@pytest.mark.parametrize("x", [(1.0, 0.3, 1.5), (4.0, 3.0, -1.0), (-3.0, 0.0, -1.0)])
def test_exact_integrals_of_hat_functions_match_a_fine_quadrature(x):
    panels = Panels(pinna.Mesh(np.array([[0, 0, 0], [3, 0, 1], [1, 2, 0.0]]), np.array([[0, 1, 2]])))
    fine, x = panels.quadrature(0.05), np.array(x)
    r = np.linalg.norm(x - fine.points, axis=1)
    expected = np.array([1 / r, (x - fine.points) @ panels.normals[0] / r**3, r]) * fine.weights @ fine.barycentric
    assert np.array(linear_integrals(x, panels.corners[0], panels.normals[0])) == pytest.approx(expected, abs=1e-6)


def test_pairs_are_those_within_reach(egg):
    row_reach, reach = np.random.default_rng(0).uniform(1, 12, (2, len(egg.faces)))
    distances = np.linalg.norm(egg.centres[:, None] - egg.centres, axis=2)
    rows, columns = np.nonzero(distances < row_reach[:, None] + reach)
    pairs = pairs_within(egg.centres, row_reach, reach)
    assert np.array_equal(pairs.columns, columns) and np.array_equal(pairs.rows(), rows)


def test_the_convolution_is_linear_and_shifts_with_its_source():
    convolution = Convolution(np.array([24, 20, 16]))
    spectrum = convolution.spectrum(lambda cells: (1 + 2j) * np.exp(-(cells**2) / 18))
    first, second = np.zeros((2, 24, 20, 16), np.complex64)
    first[8, 9, 7], second[13, 7, 8] = 1, 3j
    for grid in (first, second):
        convolution.apply(grid, spectrum)
    assert np.abs(first).argmax() == np.ravel_multi_index((8, 9, 7), first.shape)
    assert relative_error(second[5:, :-2, 1:], 3j * first[:-5, 2:, :-1]) < 1e-3


@pytest.mark.parametrize("kind", [Constant, Linear])
@pytest.mark.parametrize("coupling", [0.0, 1 / K])
def test_near_and_far_add_up_to_the_direct_integrals(egg, kind, coupling):
    elements = kind(egg)
    solver = Solver(elements, np.ones(len(elements.nodes), bool), EwaldSplit(cell=5.0, k_max=2 * K))
    layers = solver.layers(K, coupling, solver.near.on_pressure.at(K))
    unit = (np.arange(len(elements.nodes)) == 0).astype(np.complex64)

    test = elements.test_samples(elements.samples(elements.panels.quadrature(3.0)))
    single, double, adjoint, hypersingular = direct(elements, 0, test.points + 1e-9, test.normals) @ test.basis.T
    apart = elements.mass @ (elements.mass @ unit) == 0  # where the direct quadrature holds
    assert relative_error(layers(unit, 0 * unit)[apart], (double + 1j * coupling * hypersingular)[apart]) < 6e-3
    assert relative_error(layers(0 * unit, -unit)[apart], (single + 1j * coupling * adjoint)[apart]) < 6e-3


@pytest.mark.parametrize("kind", [Constant, Linear])
def test_the_field_follows_the_direct_integrals_and_has_its_transpose(egg, kind):
    elements, targets, run = kind(egg), 6 * egg.centres, Run(0.02, 0.004, 21)
    unit = np.tile(np.arange(len(elements.nodes)) == 0, (run.count, 1))
    radii = np.linalg.norm(targets, axis=1)
    single, double, _, _ = direct(elements, 0, targets, targets)
    exact = ((2 + 3j) * double - 1j * single) / (np.exp(1j * K * radii) / (4 * np.pi * radii))
    assert relative_error(radiated(elements, (2 + 3j) * unit, 1j * unit, run, targets)[-1], exact) < 2e-3

    random = np.random.default_rng(0)
    p, q = random.normal(size=(2, *unit.shape, 2)) @ [1, 1j]
    strengths = random.normal(size=(run.count, len(targets), 2)) @ [1, 1j]
    a, b = irradiated(elements, strengths, run, targets)
    assert np.sum(a * p - b * q) == pytest.approx(np.sum(strengths * radiated(elements, p, q, run, targets)), rel=1e-4)
