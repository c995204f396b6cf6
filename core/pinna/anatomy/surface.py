"""From the implicit solid to well-shaped triangles, by marching cubes and Botsch and Kobbelt's isotropic remeshing."""

import igl
import numpy as np
from gpytoolbox import remesh_botsch
from scipy.spatial import cKDTree
from skimage.measure import marching_cubes

from pinna.anatomy import outlines
from pinna.anatomy.solid import LOW, STEP_MM, Solid, interpolated
from pinna.anatomy.splines import outline_distance, side_view, spline
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import face_normals
from pinna.geometry.topology import compact, neighbour_mean

EDGE_MM = 0.78  # on the pinna, where it gives about 20,000 triangles in all
SCALP_EDGES_MM = ((0.5, 1.0), (1.5, 1.35), (3.0, 1.8))  # beyond this distance from the pinna, edges of this length
BARE_MM = 0.2  # skin so near to the scalp's own surface has no ear on it
SPARE_SKIRT_MM = 5  # is remeshed beyond the skirt's outline, so that the ragged edge of marching cubes is cut off
RIM_BAND_MM = 3  # the vertices so near to the rim follow it onto its outline
CREASE_DEGREES = 48  # between the normals of two faces, at most
CREASE_RATE = 0.3  # small steps round a crease no more than it needs
CANAL_SD_MM = 3  # of the patch that moves along when the canal's floor is put on the origin

# More rounds give more even triangles, and take longer.
_PINNA_REMESHING_ROUNDS = 20
_SCALP_REMESHING_ROUNDS = 15
_RIM_ROUNDS = 12
_SCALP_RELAXING_ROUNDS = 3
_CREASE_ROUNDS = 30
_NEWTON_STEPS = 4

_RIM_SAMPLES = 4000  # places on the outline for the rim's vertices
_GRADIENT_STEP_MM = 0.1


def on_scalp(solid: Solid, vertices: np.ndarray) -> np.ndarray:
    """(v,): which vertices lie on the bare head."""
    at_scalp = np.abs(interpolated(solid.scalp, vertices)) < BARE_MM
    return at_scalp & (outline_distance(outlines.ROOT, side_view(vertices)) > 0)


def beyond_skirt(points: np.ndarray) -> np.ndarray:
    """(n,): how many mm outside the skirt's outline points (n, 3) lie in the side view. Inside it is negative."""
    return outline_distance(outlines.SKIRT, side_view(points))


def _relaxed(mesh: Mesh, free: np.ndarray, rate: float = 1.0) -> Mesh:
    """One step of Laplacian smoothing for the free vertices: x ← x + rate (x̄ − x), with x̄ their neighbours' mean."""
    vertices = mesh.vertices.copy()
    vertices[free] += rate * (neighbour_mean(mesh.faces) @ vertices - vertices)[free]
    return Mesh(vertices, mesh.faces)


def _isosurface(solid: Solid) -> Mesh:
    vertices, faces, _, _ = marching_cubes(solid.tissue, 0, spacing=[STEP_MM] * 3, allow_degenerate=False)
    vertices = vertices + LOW
    return compact(vertices, faces[beyond_skirt(vertices)[faces].max(1) < SPARE_SKIRT_MM])


def _remeshed(mesh: Mesh, solid: Solid) -> Mesh:
    """With even edges on the pinna, and ever longer ones on the scalp around it."""
    vertices, faces = remesh_botsch(mesh.vertices, mesh.faces, _PINNA_REMESHING_ROUNDS, EDGE_MM)
    for margin, edge in SCALP_EDGES_MM:
        from_pinna, _ = cKDTree(vertices[~on_scalp(solid, vertices)]).query(vertices)
        fixed = np.flatnonzero(from_pinna < margin)
        vertices, faces = remesh_botsch(vertices, faces, _SCALP_REMESHING_ROUNDS, edge, feature=fixed)
    return Mesh(vertices, faces.astype(np.int64))


def _cut_to_skirt(mesh: Mesh) -> Mesh:
    """Without the faces beyond the skirt's outline, and those that then hang on by one edge."""
    faces = mesh.faces[beyond_skirt(mesh.centres) < 0]
    while True:
        face_neighbours, _ = igl.triangle_triangle_adjacency(faces)
        hanging = (face_neighbours < 0).sum(1) > 1
        if not hanging.any():
            return compact(mesh.vertices, faces)
        faces = faces[~hanging]


def _with_even_rim(mesh: Mesh) -> Mesh:
    """With the ragged edge of a cut spread evenly along the skirt's outline."""
    rim = igl.boundary_loop(mesh.faces)
    outline = spline(outlines.SKIRT, _RIM_SAMPLES, closed=True)
    outline_tree = cKDTree(outline)
    near_rim = np.flatnonzero(beyond_skirt(mesh.vertices) > -RIM_BAND_MM)
    for _ in range(_RIM_ROUNDS):
        loop = side_view(mesh.vertices[rim])
        smoothed_loop = (np.roll(loop, 1, 0) + 2 * loop + np.roll(loop, -1, 0)) / 4
        _, nearest = outline_tree.query(smoothed_loop)
        mesh = _relaxed(mesh, near_rim)
        side_view(mesh.vertices)[rim] = outline[nearest]
    return mesh


def _with_relaxed_scalp(mesh: Mesh, solid: Solid) -> Mesh:
    """With smooth steps between the scalp's edge lengths."""
    free = np.setdiff1d(np.flatnonzero(on_scalp(solid, mesh.vertices)), igl.boundary_loop(mesh.faces))
    for _ in range(_SCALP_RELAXING_ROUNDS):
        mesh = _relaxed(mesh, free)
    return mesh


def _projected(mesh: Mesh, field: np.ndarray) -> Mesh:
    """On the zero level of a field f, by Newton's method: p ← p − f ∇f / |∇f|², with central differences for ∇f."""
    points = mesh.vertices
    steps = _GRADIENT_STEP_MM * np.eye(3)
    for _ in range(_NEWTON_STEPS):
        differences = [interpolated(field, points + step) - interpolated(field, points - step) for step in steps]
        gradient = np.column_stack(differences) / (2 * _GRADIENT_STEP_MM)
        points = points - gradient * (interpolated(field, points) / np.sum(gradient**2, 1))[:, None]
    return Mesh(points, mesh.faces)


def _with_round_creases(mesh: Mesh) -> Mesh:
    """With the ends relaxed of each edge at which faces meet too sharply, since those are the first to fold."""
    face_neighbours, _ = igl.triangle_triangle_adjacency(mesh.faces)
    edge_starts = mesh.faces
    edge_ends = np.roll(mesh.faces, -1, 1)
    for _ in range(_CREASE_ROUNDS):
        normals = face_normals(mesh.vertices, mesh.faces)
        cosines = np.einsum("fk,fek->fe", normals, normals[face_neighbours])
        sharp = (cosines < np.cos(np.radians(CREASE_DEGREES))) & (face_neighbours >= 0)
        mesh = _relaxed(mesh, np.union1d(edge_starts[sharp], edge_ends[sharp]), CREASE_RATE)
    return mesh


def _through_origin(mesh: Mesh) -> Mesh:
    """With its nearest vertex moved onto the origin, and a Gaussian patch around that moved along."""
    nearest = mesh.vertices[np.linalg.norm(mesh.vertices, axis=1).argmin()]
    squared_distances = np.sum((mesh.vertices - nearest) ** 2, 1, keepdims=True)
    return Mesh(mesh.vertices - nearest * np.exp(-squared_distances / (2 * CANAL_SD_MM**2)), mesh.faces)


def _in_spatial_order(mesh: Mesh) -> Mesh:
    """Numbered along the leaves of a k-d tree, so that neighbours in space are neighbours in memory."""
    order = cKDTree(mesh.vertices, leafsize=4).indices
    faces = np.argsort(order)[mesh.faces]
    return Mesh(mesh.vertices[order], faces[np.argsort(faces.min(1), kind="stable")])


def build_surface(solid: Solid) -> Mesh:
    """The skin, in mm in the ear frame. It has one vertex at the origin, and a single boundary loop."""
    mesh = _remeshed(_isosurface(solid), solid)
    mesh = _with_even_rim(_cut_to_skirt(mesh))
    mesh = _with_relaxed_scalp(mesh, solid)
    mesh = _projected(mesh, solid.tissue)
    mesh = _with_round_creases(mesh)
    return _in_spatial_order(_through_origin(mesh))
