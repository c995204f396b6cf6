"""Solves a sparse system for a displacement of each vertex, by conjugate gradients with Jacobi's preconditioner.

On an even mesh that is several times as fast as a factorisation, if the matrix is used only once.
"""

import numpy as np
from scipy import sparse

from pinna.kernels import kernel


@kernel(fastmath=True)
def _iterate(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, residual: np.ndarray, tolerance: float
) -> np.ndarray:
    """x (v, 3) with A x = r, for A in compressed sparse rows. The residual r is overwritten.

    From x = 0 and p = r, each iteration takes α = |r|² / pᵀ A p, x += α p, r −= α A p and p = r + p |r|² / |r before|².
    """
    solution = np.zeros(residual.shape)
    direction = residual.copy()
    product = np.empty(residual.shape)
    x, r, p, a_p = solution.ravel(), residual.ravel(), direction.ravel(), product.ravel()
    squared = r @ r
    enough = tolerance**2 * squared
    for _ in range(len(residual)):
        if squared <= enough:
            break
        for row in range(len(residual)):
            along_x = along_y = along_z = 0.0
            for entry in range(starts[row], starts[row + 1]):
                along_x += values[entry] * direction[columns[entry], 0]
                along_y += values[entry] * direction[columns[entry], 1]
                along_z += values[entry] * direction[columns[entry], 2]
            product[row, 0], product[row, 1], product[row, 2] = along_x, along_y, along_z
        alpha = squared / (p @ a_p)
        for n in range(len(x)):
            x[n] += alpha * p[n]
            r[n] -= alpha * a_p[n]
        before, squared = squared, r @ r
        for n in range(len(x)):
            p[n] = r[n] + squared / before * p[n]
    return solution


def solve_sparse(matrix: sparse.spmatrix, right_hand_side: np.ndarray, tolerance: float) -> np.ndarray:
    """x (v, 3) with A x = b, for a symmetric and positive definite A (v, v), to a `tolerance` of the residual.

    With S = diag(A)^−½, the iterations solve (S A S) (S⁻¹ x) = S b, whose diagonal is 1.
    """
    rows = matrix.tocsr()
    scales = rows.diagonal() ** -0.5
    values = rows.data * scales.repeat(np.diff(rows.indptr)) * scales[rows.indices]
    starts, columns = rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32)
    scaled_side = np.ascontiguousarray(scales[:, None] * right_hand_side)
    return scales[:, None] * _iterate(starts, columns, values, scaled_side, tolerance)
