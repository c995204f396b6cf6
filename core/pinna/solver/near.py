"""The short part of the boundary operator: a sparse matrix, integrated once for a band of frequencies."""

from dataclasses import dataclass

import numpy as np
from numba import complex64, float32
from scipy.spatial import cKDTree

from pinna.kernels import kernel
from pinna.solver.panels import Panels, Quadrature, dot, minus, static_integrals
from pinna.solver.split import SAMPLES, TERMS, Split

CLOSE = 2.2  # within so many of its own parts' lengths, a panel's singular integrals are exact
_kernel = kernel(fastmath=True, error_model="numpy")


@_kernel
def _within(centres: np.ndarray, reach: np.ndarray, cells: tuple, starts: np.ndarray, columns: np.ndarray) -> None:
    """List for each panel those that reach it or, given no room for columns, only count them into `starts`."""
    first, lows, highs = cells
    for i in range(len(centres)):
        found = starts[i]
        for cell in range(len(lows)):
            gap = 0.0
            for k in range(3):
                gap += max(lows[cell, k] - centres[i, k], centres[i, k] - highs[cell, k], 0.0) ** 2
            if gap < highs[cell, 3] ** 2:
                for j in range(first[cell], first[cell + 1]):
                    d = minus(centres[i], centres[j])
                    if dot(d, d) < reach[j] ** 2:
                        if len(columns):
                            columns[found] = j
                        found += 1
        starts[i + 1] = found


def neighbours(centres: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row starts and ascending columns of the pairs (i, j) that lie within reach[j]. Fastest in `local_order`."""
    first, both = np.r_[0 : len(centres) : 64], np.c_[centres, reach]
    cells = np.r_[first, len(centres)], np.minimum.reduceat(both, first), np.maximum.reduceat(both, first)
    starts = np.zeros(len(centres) + 1, np.int64)
    _within(centres, reach, cells, starts, np.empty(0, np.uint32))
    _within(centres, reach, cells, starts, columns := np.empty(starts[-1], np.uint32))
    return starts, columns


def local_order(centres: np.ndarray) -> np.ndarray:
    """An order in which panels that lie together stay together."""
    return cKDTree(centres, leafsize=4).indices


@_kernel
def _integrate(panels: tuple, quadrature: tuple, pattern: tuple, table: np.ndarray, radius: float) -> np.ndarray:
    """(2 TERMS, pairs): the double layer K and its normal derivative N, for each power of k²."""
    (corners, centres, normals, close), (first, points, weights), (starts, columns) = panels, quadrature, pattern
    out = np.empty((2 * TERMS, len(columns)), np.float32)
    for i in range(len(centres)):
        x, n = centres[i], normals[i]
        for entry in range(starts[i], starts[i + 1]):
            j = columns[entry]
            apart, alike = minus(x, centres[j]), dot(n, normals[j])
            exact, height = dot(apart, apart) < close[j] ** 2, dot(apart, normals[j])
            k0 = k1 = k2 = n0 = n1 = n2 = 0.0
            for point in range(first[j], first[j + 1]):
                d = minus(x, points[point])
                r = np.sqrt(dot(d, d)) + 1e-12
                inverse, w = 1 / r, weights[point]
                tilt = dot(d, n) * height * inverse * inverse
                # G'/r and G'' − G'/r of 1/r and of −r/2, which the table leaves out
                singular = (r < radius) - exact * 1.0
                a0, b0 = -singular * inverse**3, 3 * singular * inverse**3
                a1, b1, a2, b2 = -singular * inverse / 2, singular * inverse / 2, 0.0, 0.0
                if r < radius:
                    place = r * (SAMPLES / radius)
                    at = np.uint64(place)
                    t = place - at
                    s, u, v = 1 - t, table[at], table[at + np.uint64(1)]
                    a0, a1, a2 = (
                        a0 + s * u[0, 0] + t * v[0, 0],
                        a1 + s * u[0, 1] + t * v[0, 1],
                        s * u[0, 2] + t * v[0, 2],
                    )
                    b0, b1, b2 = (
                        b0 + s * u[1, 0] + t * v[1, 0],
                        b1 + s * u[1, 1] + t * v[1, 1],
                        s * u[1, 2] + t * v[1, 2],
                    )
                k0, k1, k2 = k0 - w * a0 * height, k1 - w * a1 * height, k2 - w * a2 * height
                n0, n1 = n0 - w * (a0 * alike + b0 * tilt), n1 - w * (a1 * alike + b1 * tilt)
                n2 -= w * (a2 * alike + b2 * tilt)
            if exact:
                single, angle, by_single, by_angle = static_integrals(x, n, corners[j], normals[j], i == j)
                k0, k1 = k0 + angle, k1 + height * single / 2
                n0, n1 = n0 + by_angle, n1 + (alike * single + height * by_single) / 2
            for term, value in enumerate((k0, k1, k2, n0, n1, n2)):
                out[term, entry] = value / (4 * np.pi)
    return out


@_kernel
def _combine(starts: np.ndarray, terms: np.ndarray, k: float, coupling: np.ndarray, out: np.ndarray) -> None:
    squared = float32(k * k)
    k0, k1, k2, n0, n1, n2 = terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]
    for i in range(len(coupling)):
        for e in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            out[0, e] = k0[e] + squared * (k1[e] + squared * k2[e])
            out[1, e] = coupling[i] * (n0[e] + squared * (n1[e] + squared * n2[e]))


@_kernel
def _multiply(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, p: np.ndarray) -> np.ndarray:
    out, (real, imaginary) = np.empty_like(p), (values[0], values[1])
    x, y = p.real.copy(), p.imag.copy()
    for i in range(len(p)):
        a = b = float32(0)
        for e in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = columns[e]
            a, b = a + real[e] * x[j] - imaginary[e] * y[j], b + real[e] * y[j] + imaginary[e] * x[j]
        out[i] = complex64(complex(a, b))
    return out


@dataclass(frozen=True)
class NearMatrix:
    """K + i c N at one frequency; `values` (2, pairs) holds the real and imaginary parts."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def __matmul__(self, p: np.ndarray) -> np.ndarray:
        return _multiply(self.starts, self.columns, self.values, p)


class Near:
    def __init__(self, panels: Panels, quadrature: Quadrature, split: Split) -> None:
        cuts = np.sqrt(np.diff(quadrature.starts) / 3)
        close = panels.longest * (0.35 + (CLOSE - 0.35) / cuts)
        self.starts, self.columns = neighbours(
            panels.centres, np.maximum(0.92 * split.radius + 0.3 * panels.longest, close)
        )
        self.terms = _integrate(
            (panels.corners, panels.centres, panels.normals, close),
            (quadrature.starts, quadrature.points, quadrature.weights),
            (self.starts, self.columns),
            split.table,
            split.radius,
        )

    def at(self, k: float, coupling: np.ndarray) -> NearMatrix:
        """`coupling` holds each row's c, in mm."""
        _combine(self.starts, self.terms, k, coupling, values := np.empty((2, len(self.columns)), np.float32))
        return NearMatrix(self.starts, self.columns, values)
