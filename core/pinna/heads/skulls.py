"""Closed heads to which ears can be stitched: a smooth one, or a scan's. All are in mm in the head frame."""

from dataclasses import dataclass
from functools import cache

import igl
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.topology import compact, largest_part, outward
from pinna.geometry.validity import is_valid_solid

SIZE_LIMITS_MM = {"width": (110, 200), "depth": (140, 260), "height": (150, 280)}
CENTRE = np.array([5.0, 0, 25])  # of a head, from the point between its canals
VOXEL_MM = 2.5
WHOLE_SHARE = 0.85  # of the directions from the centre, leaving out the neck's
_CLOUD_MM = 150  # from the centre; a point cloud's shoulders are left out


@dataclass(frozen=True)
class Size:
    """In mm. The defaults are the means of the CIPIC and HUTUBS databases; the width is from tragus to tragus."""

    width: float = 148.0
    depth: float = 201.0
    height: float = 212.0

    def __post_init__(self) -> None:
        for name, (low, high) in SIZE_LIMITS_MM.items():
            if not low <= getattr(self, name) <= high:
                raise PinnaError(f"the head's {name} is {getattr(self, name):g}; give {low} to {high} mm")


@cache
def _sphere(halvings: int) -> Mesh:
    vertices, faces = igl.icosahedron()
    for _ in range(halvings):
        vertices, faces = igl.upsample(vertices, faces)
        vertices /= np.linalg.norm(vertices, axis=1, keepdims=True)
    return outward(Mesh(vertices, faces))


def ellipsoid(size: Size) -> Mesh:
    return Mesh(CENTRE + _sphere(5).vertices * [size.depth, size.width, size.height] / 2, _sphere(5).faces)


def _directions(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    radii = np.linalg.norm(points - CENTRE, axis=1)
    return (points - CENTRE) / np.maximum(radii, 1e-9)[:, None], radii


def is_whole(scan: Mesh) -> bool:
    """Whether there is skin in nearly all directions. A scan of the face and the ears alone has no back and top."""
    above = _sphere(3).vertices[_sphere(3).vertices[:, 2] > -0.5]
    points = np.vstack([scan.vertices, scan.vertices[scan.faces].mean(1)])
    return bool(np.mean(cKDTree(_directions(points)[0]).query(above)[0] < 0.15) > WHOLE_SHARE)


def _wrapped(points: np.ndarray) -> Mesh:
    """A sphere pulled onto a point cloud, each vertex along its ray from the centre."""
    (directions, radii), sphere = _directions(points), _sphere(6)
    kept = (radii > 40) & (radii < _CLOUD_MM)
    near = cKDTree(directions[kept]).query(sphere.vertices, 7)[1]
    radii, adjacent = np.median(radii[kept][near], 1), igl.adjacency_matrix(sphere.faces)
    for _ in range(8):
        radii = adjacent @ radii / (adjacent @ np.ones(len(radii)))
    return Mesh(CENTRE + sphere.vertices * radii[:, None], sphere.faces)


def _resurfaced(scan: Mesh) -> Mesh:
    """The outside of whatever the faces wind around. Holes get a membrane, slits are filled, and lashes go."""
    low = scan.vertices.min(0) - 3.1 * VOXEL_MM
    shape = np.ceil((scan.vertices.max(0) - low) / VOXEL_MM).astype(int) + 4
    points = low + VOXEL_MM * np.indices(shape[::-1]).reshape(3, -1)[::-1].T  # x runs fastest, as libigl wants
    winding = igl.fast_winding_number(scan.vertices, scan.faces, points).reshape(shape[::-1]).clip(0, 1)
    solid = ndimage.binary_opening(ndimage.binary_fill_holes(ndimage.binary_closing(winding > 0.5)))
    skin = ndimage.binary_dilation(solid) & ~ndimage.binary_erosion(solid)
    distance = np.full(solid.shape, VOXEL_MM)
    distance[skin] = np.sqrt(igl.point_mesh_squared_distance(points[skin.ravel()], scan.vertices, scan.faces)[0])
    field = np.maximum(np.abs(2 * winding - 1) * distance, 0.05 * VOXEL_MM) * np.where(solid, -1, 1)
    field = ndimage.gaussian_filter(field, 0.6)
    vertices, faces, _ = igl.marching_cubes(field.ravel(), points, *shape.tolist(), 0.0)
    return outward(largest_part(Mesh(vertices, faces)))


def closed(scan: Mesh) -> tuple[Mesh, bool]:
    """A whole head's scan as one sound surface, and whether that is the scan's very own."""
    if not len(scan.faces):
        return _wrapped(scan.vertices), False
    scan = outward(compact(scan.vertices, scan.faces))
    main = largest_part(scan)
    return (main, True) if is_valid_solid(main) else (_resurfaced(scan), False)
