"""Blurs values along a surface, so that they never cross a gap or a thin wall."""

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pinna.geometry.mesh import Mesh, for_libigl


class Diffusion:
    """An implicit step of the heat equation, which reaches about `length`: (M + length² L) blurred = M values.

    M holds the vertices' `areas`, and L is the cotangent Laplacian. `solve` applies the inverse of the bracket.
    """

    def __init__(self, mesh: Mesh, length: float) -> None:
        vertices, faces = for_libigl(mesh)
        self.areas = igl.massmatrix(vertices, faces, igl.MASSMATRIX_TYPE_BARYCENTRIC).diagonal()
        system = sparse.diags(self.areas) - length**2 * igl.cotmatrix(vertices, faces)
        self.solve = splu(system.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True}).solve

    def __call__(self, values: np.ndarray, steps: int = 1) -> np.ndarray:
        """Of values (v,) or (v, k)."""
        for _ in range(steps):
            values = self.solve((self.areas * values.T).T)
        return values
