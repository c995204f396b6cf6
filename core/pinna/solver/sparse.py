"""Sparse matrices of two real operators at once, such as K and N, which are applied as first + i c second.

The kernels index with unsigned integers, for which numba need not check for a negative index.
"""

from typing import NamedTuple

import numpy as np
from numba import complex64, float32, uint64

from pinna.kernels import kernel

_kernel = kernel(fastmath=True, error_model="numpy")


class Twin(NamedTuple):
    """Compressed sparse rows: row i has the `columns` and `values` (2, entries) from starts[i] to starts[i + 1]."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


@_kernel
def product(matrix: Twin, coupling: float, x: np.ndarray) -> np.ndarray:
    """(first + i c second) x, for the `coupling` c and a complex vector x."""
    starts, columns, values = matrix
    first, second = values[0], values[1]
    c = float32(coupling)
    out = np.empty(len(starts) - 1, np.complex64)
    for row in range(len(out)):
        first_real, first_imag, second_real, second_imag = float32(0), float32(0), float32(0), float32(0)
        for entry in range(uint64(starts[row]), uint64(starts[row + 1])):
            value = x[columns[entry]]
            first_real = first_real + first[entry] * value.real
            first_imag = first_imag + first[entry] * value.imag
            second_real = second_real + second[entry] * value.real
            second_imag = second_imag + second[entry] * value.imag
        out[row] = complex64(complex(first_real - c * second_imag, first_imag + c * second_real))
    return out


@_kernel
def add_transposed(matrix: Twin, which: int, x: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` the transpose of the first (0) or the second (1) operator, times x. Zeros in x cost nothing."""
    starts, columns, values = matrix
    operator = values[which]
    for row in range(len(x)):
        real, imag = x[row].real, x[row].imag
        if real or imag:
            for entry in range(uint64(starts[row]), uint64(starts[row + 1])):
                out[columns[entry]] += complex64(complex(operator[entry] * real, operator[entry] * imag))
