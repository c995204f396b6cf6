"""Vectors of three numbers for compiled kernels. They are tuples, which unlike arrays need no allocation."""

import numpy as np
from numba import njit

from pinna.aliases import Vector

VectorLike = Vector | np.ndarray

inlined = njit(forceinline=True, fastmath=True, error_model="numpy")


@inlined
def plus(a: VectorLike, b: VectorLike) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def minus(a: VectorLike, b: VectorLike) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(factor: float, a: VectorLike) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inlined
def dot(a: VectorLike, b: VectorLike) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: VectorLike, b: VectorLike) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def norm(a: VectorLike) -> float:
    return np.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])
