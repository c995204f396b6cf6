"""An incomplete LU factorisation of the boundary operator between each panel and its nearest neighbours."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pinna.kernels import kernel
from pinna.solver.near import neighbours
from pinna.solver.panels import Panels, dot, minus, static_integrals

REACH = 3.2  # in sides of an even panel of the same area
_kernel = kernel(fastmath=True, error_model="numpy")


@_kernel
def _static(panels: tuple, starts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(pairs, 4): the static K and N, the N of 1/r that k² multiplies, and the distance."""
    (corners, centres, normals), out = panels, np.empty((len(columns), 4), np.float32)
    for i in range(len(centres)):
        for entry in range(starts[i], starts[i + 1]):
            j = columns[entry]
            single, angle, _, by_angle = static_integrals(centres[i], normals[i], corners[j], normals[j], i == j)
            apart = minus(centres[i], centres[j])
            out[entry, 0], out[entry, 1] = angle / (4 * np.pi), by_angle / (4 * np.pi)
            out[entry, 2], out[entry, 3] = (
                single * dot(normals[i], normals[j]) / (4 * np.pi),
                np.sqrt(dot(apart, apart)),
            )
    return out


@_kernel
def _factor(starts: np.ndarray, columns: np.ndarray, static: np.ndarray, k: float, coupling: np.ndarray) -> tuple:
    """L and U in the matrix's own pattern, with U's diagonal inverted, and where each row's diagonal lies."""
    values, diagonal = np.empty(len(columns), np.complex64), np.empty(len(coupling), np.int64)
    row = np.zeros(len(coupling), np.complex64)
    for i in range(len(coupling)):
        for entry in range(starts[i], starts[i + 1]):
            # G's factors in kr, to second order and damped: the operator beyond the neighbours is missing anyway.
            x = k * static[entry, 3]
            damping = 1 / (1 + x * x / 8) ** 2
            hyper = static[entry, 1] + k * k * static[entry, 2] * complex(0.5, x / 3)
            row[columns[entry]] = 0.5 * (columns[entry] == i) - damping * (static[entry, 0] + 1j * coupling[i] * hyper)
        entry = starts[i]
        while columns[entry] < i:
            j = columns[entry]
            factor = row[j] * values[diagonal[j]]
            row[j] = factor
            for later in range(diagonal[j] + 1, starts[j + 1]):
                row[columns[later]] -= factor * values[later]
            entry += 1
        diagonal[i], row[i] = entry, 1 / row[i]
        for entry in range(starts[i], starts[i + 1]):
            values[entry] = row[columns[entry]]
    return values, diagonal


@_kernel
def _substitute(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, diagonal: np.ndarray, b: np.ndarray
) -> np.ndarray:
    x = b.copy()
    for i in range(len(x)):
        total = x[i]
        for entry in range(np.uint64(starts[i]), np.uint64(diagonal[i])):
            total -= values[entry] * x[columns[entry]]
        x[i] = total
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for entry in range(np.uint64(diagonal[i] + 1), np.uint64(starts[i + 1])):
            total -= values[entry] * x[columns[entry]]
        x[i] = total * values[diagonal[i]]
    return x


class Preconditioner:
    def __init__(self, panels: Panels) -> None:
        self._pattern = neighbours(panels.centres, REACH * np.sqrt(panels.areas / 0.433))
        self._static = _static((panels.corners, panels.centres, panels.normals), *self._pattern)

    def at(self, k: float, coupling: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        return partial(_substitute, *self._pattern, *_factor(*self._pattern, self._static, k, coupling))
