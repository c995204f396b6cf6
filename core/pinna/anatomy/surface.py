"""From the implicit solid to well-shaped triangles."""

import igl
import numpy as np
from gpytoolbox import remesh_botsch
from scipy.spatial import cKDTree
from skimage.measure import marching_cubes

from pinna.anatomy import outlines
from pinna.anatomy.solid import LOW, STEP_MM, Solid, at, outline_distance, spline

CREASE_DEGREES = 48
EDGE_MM = 0.78  # on the pinna, where it gives about 20,000 triangles in all
SCALP_EDGES_MM = ((0.5, 1.0), (1.5, 1.35), (3.0, 1.8))  # beyond this distance from the pinna, edges of this length


def on_scalp(solid: Solid, vertices: np.ndarray) -> np.ndarray:
    """Which vertices lie on the bare head."""
    return (np.abs(at(solid.scalp, vertices)) < 0.2) & (outline_distance(outlines.ROOT, vertices[:, ::2]) > 0)


def _keep(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return igl.remove_unreferenced(vertices, faces.astype(np.int64))[:2]


def _cut_skirt(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the faces beyond the skirt's outline, and spread the ragged edge that this leaves evenly along it."""
    faces = faces[outline_distance(outlines.SKIRT, vertices[faces].mean(1)[:, ::2]) < 0]
    while (hanging := (igl.triangle_triangle_adjacency(faces)[0] < 0).sum(1) > 1).any():
        faces = faces[~hanging]
    vertices, faces = _keep(vertices, faces)
    rim = igl.boundary_loop(faces)
    outline = spline(outlines.SKIRT, 4000, closed=True)
    nearest = cKDTree(outline)
    near_rim = np.flatnonzero(outline_distance(outlines.SKIRT, vertices[:, ::2]) > -3)
    for _ in range(12):
        side = vertices[rim][:, ::2]
        _relax(vertices, faces, near_rim)
        vertices[rim, ::2] = outline[nearest.query((np.roll(side, 1, 0) + 2 * side + np.roll(side, -1, 0)) / 4)[1]]
    return vertices, faces


def _relax(vertices: np.ndarray, faces: np.ndarray, free: np.ndarray, rate: float = 1.0) -> None:
    """Move the free vertices towards the middle of their neighbours."""
    neighbours = igl.adjacency_matrix(faces).astype(float)
    vertices[free] += rate * (neighbours @ vertices / np.asarray(neighbours.sum(1)) - vertices)[free]


def _round_creases(vertices: np.ndarray, faces: np.ndarray) -> None:
    """Relax the corners of faces that meet too sharply, since those are the first to fold."""
    across = igl.triangle_triangle_adjacency(faces)[0]
    for _ in range(30):
        normals = igl.per_face_normals(vertices, faces)
        sharp = (np.einsum("fk,fek->fe", normals, normals[across]) < np.cos(np.radians(CREASE_DEGREES))) & (across >= 0)
        _relax(vertices, faces, np.union1d(faces[sharp], np.roll(faces, -1, 1)[sharp]), 0.3)


def _onto(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Newton steps to the field's zero level."""
    for _ in range(4):
        slope = np.column_stack([at(field, points + step) - at(field, points - step) for step in 0.1 * np.eye(3)]) / 0.2
        points = points - slope * (at(field, points) / np.sum(slope**2, 1))[:, None]
    return points


def _local_order(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number vertices and faces so that neighbours in space are neighbours in memory."""
    order = cKDTree(vertices, leafsize=4).indices
    faces = np.argsort(order)[faces]
    return vertices[order], faces[np.argsort(faces.min(1), kind="stable")]


def build_surface(solid: Solid) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (v, 3), one of them at the origin, and faces (f, 3) with a single boundary loop."""
    vertices, faces = marching_cubes(solid.tissue, 0, spacing=[STEP_MM] * 3, allow_degenerate=False)[:2]
    vertices = vertices + LOW
    vertices, faces = _keep(vertices, faces[outline_distance(outlines.SKIRT, vertices[:, ::2])[faces].max(1) < 5])
    vertices, faces = remesh_botsch(vertices, faces, 20, EDGE_MM)
    for margin, edge in SCALP_EDGES_MM:
        fixed = np.flatnonzero(cKDTree(vertices[~on_scalp(solid, vertices)]).query(vertices)[0] < margin)
        vertices, faces = remesh_botsch(vertices, faces, 15, edge, feature=fixed)
    vertices, faces = _cut_skirt(vertices, faces.astype(np.int64))
    inside = np.setdiff1d(np.flatnonzero(on_scalp(solid, vertices)), igl.boundary_loop(faces))
    for _ in range(3):
        _relax(vertices, faces, inside)
    vertices = _onto(solid.tissue, vertices)
    _round_creases(vertices, faces)
    miss = vertices[np.linalg.norm(vertices, axis=1).argmin()]
    vertices = vertices - miss * np.exp(-np.sum((vertices - miss) ** 2, 1, keepdims=True) / 18)
    return _local_order(vertices, faces)
