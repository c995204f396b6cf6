"""New closed surfaces: a sphere, a skin over a point cloud, and the outside of a faulty mesh."""

from functools import cache

import igl
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on, winding_numbers
from pinna.geometry.topology import largest_part, neighbour_mean, outward

# Shrink-wrapping. More subdivisions follow finer shapes, while more points and more rounds resist noise and blur them.
WRAP_SUBDIVISIONS = 6
WRAP_NEAREST_POINTS = 7
WRAP_SMOOTHING_ROUNDS = 8

# Resurfacing, in voxels.
_MARGIN_BELOW = 3.1  # of empty grid; it is no whole number, so a flat bottom does not lie on the grid's nodes
_MARGIN_ABOVE = 4
_LEAST_FIELD = 0.05  # keeps the surface off the grid's nodes, where marching cubes gives faces with no area
_BLUR = 0.6  # the SD of a Gaussian: more of it hides the voxels' steps, and rounds off the shape


@cache
def icosphere(subdivisions: int) -> Mesh:
    """The unit sphere with 20 × 4^subdivisions faces, from an icosahedron whose edges are halved so many times."""
    vertices, faces = igl.icosahedron()
    for _ in range(subdivisions):
        vertices, faces = igl.upsample(vertices, faces)
        vertices /= np.linalg.norm(vertices, axis=1, keepdims=True)
    return outward(Mesh(vertices, faces))


def directions_and_radii(points: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors (n, 3) and distances (n,) from a centre to points (n, 3). A point at the centre gets zeros."""
    offsets = points - centre
    radii = np.linalg.norm(offsets, axis=1)
    return offsets / np.maximum(radii, 1e-9)[:, None], radii


def shrink_wrapped(points: np.ndarray, centre: np.ndarray) -> Mesh:
    """A sphere pulled onto points (n, 3) that surround a centre. It never cuts itself, and has no overhangs.

    Each vertex moves along its ray, to the median radius of the points that lie nearest in direction. The radii are
    then smoothed.
    """
    sphere = icosphere(WRAP_SUBDIVISIONS)
    directions, point_radii = directions_and_radii(points, centre)
    _, nearest = cKDTree(directions).query(sphere.vertices, WRAP_NEAREST_POINTS)
    radii = np.median(point_radii[nearest], 1)
    mean_of_neighbours = neighbour_mean(sphere.faces)
    for _ in range(WRAP_SMOOTHING_ROUNDS):
        radii = mean_of_neighbours @ radii
    return Mesh(centre + sphere.vertices * radii[:, None], sphere.faces)


def grid_around(points: np.ndarray, voxel: float) -> np.ndarray:
    """Nodes (nz, ny, nx, 3) around points (n, 3). x runs fastest, as libigl's marching cubes wants."""
    low = points.min(0) - _MARGIN_BELOW * voxel
    nx, ny, nz = np.ceil((points.max(0) - low) / voxel).astype(int) + _MARGIN_ABOVE
    z, y, x = np.indices((nz, ny, nx))
    return low + voxel * np.stack([x, y, z], -1)


def zero_level(field: np.ndarray, nodes: np.ndarray) -> Mesh:
    """The largest closed surface on which a `field` (nz, ny, nx) at a grid's `nodes` is 0, by marching cubes."""
    nz, ny, nx = field.shape
    vertices, faces, _ = igl.marching_cubes(field.ravel(), nodes.reshape(-1, 3), nx, ny, nz, 0.0)
    return outward(largest_part(Mesh(vertices, faces)))


def resurfaced(mesh: Mesh, voxel: float) -> Mesh:
    """The outside of whatever a mesh's faces wind around, as one closed surface, from a grid of spacing `voxel`.

    A node is inside where the generalised winding number w exceeds ½, which spans each hole with a membrane.
    Morphological closing then fills slits, cavities are filled, and opening removes what is as thin as a lash. Marching
    cubes takes the zero level of ±|2 w − 1| d, negative inside, where d is the distance to the mesh. That is the signed
    distance beside a face, where w is 0 or 1, and it also falls to zero on a membrane, where w is ½.
    """
    nodes = grid_around(mesh.vertices, voxel)
    nz, ny, nx, _ = nodes.shape
    winding = winding_numbers(mesh, nodes.reshape(-1, 3)).reshape(nz, ny, nx).clip(0, 1)

    inside = ndimage.binary_closing(winding > 0.5)
    inside = ndimage.binary_fill_holes(inside)
    inside = ndimage.binary_opening(inside)

    beside_surface = ndimage.binary_dilation(inside) & ~ndimage.binary_erosion(inside)
    distances = np.full(inside.shape, float(voxel))
    distances[beside_surface] = nearest_on(mesh, nodes[beside_surface]).distances
    magnitude = np.maximum(np.abs(2 * winding - 1) * distances, _LEAST_FIELD * voxel)
    return zero_level(ndimage.gaussian_filter(np.where(inside, -magnitude, magnitude), _BLUR), nodes)
