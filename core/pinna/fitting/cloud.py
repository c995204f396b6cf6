"""A scan as clean points: all of it roughly, or the part around one ear evenly and with outward normals."""

from dataclasses import dataclass

import numpy as np

from pinna.data.ears import OUTWARD
from pinna.geometry.height_field import height_field
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import face_areas, lengths
from pinna.geometry.outliers import faces_without_spikes, without_strays
from pinna.geometry.point_sampling import VoxelGrid, even_directions, sample_surface
from pinna.geometry.tangent_planes import TangentPlanes, tangent_planes
from pinna.geometry.topology import renumbered
from pinna.rig.bones import swing

# More points resolve finer shapes, and every later stage takes longer for them.
OVERVIEW_POINTS = 300_000  # on a whole scan
SPACING_MM = 0.7  # the side of the voxels in which the points around an ear are averaged
SAMPLES_PER_VOXEL = 4  # drawn on a mesh, so that few voxels stay empty
MOST_SAMPLES = 2_000_000  # bounds the memory where a wrong scale makes faces huge
LEAST_POINTS = 200  # fewer are taken for no ear
CROP_RADIUS_MM = 56.0  # from an ear's middle to beyond its skirt
CANAL_RADIUS_MM = 7.0  # of the cylinder along y that is taken for the canal
# How far under its entrance the canal is cut off. The cut is deeper while the entrance is known only roughly.
PLACED_CANAL_MM = 4
BENT_CANAL_MM = 1.5

LEAST_PLANE_WIDTH_MM = 0.9  # of the Gaussian over a point's neighbours; less follows the noise
# A point is on the edge of a hole if its neighbours' centroid lies further beside it than this many spacings.
EDGE_OFFSET = 0.55
# It is an outlier if it lies further from its neighbours' plane than both of these.
OUTLIER_NOISES = 3
OUTLIER_SPACINGS = 0.7

# The side of the surface is voted on by eyes that lie within 80° of +y.
EYES = even_directions(48, lowest_y=0.17)
EYE_PIXEL_SPACINGS = 1.6  # an eye would look between the points through smaller pixels
LEAST_EYE_PIXEL_MM = 1.0
LEAST_WINDING_AGREEMENT = 0.4  # of a mesh's normals with the votes, from 0 if faces are wound at random to 1
NOISY_MESH_MM = 0.05  # the normals of a mesh with more noise are smoothed


@dataclass(frozen=True)
class Cloud:
    """Even points around one ear, in mm, in a frame in which the template lies roughly on them."""

    points: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3) unit vectors into the air
    interior: np.ndarray  # (n,) false along holes and cuts
    spacing: float  # between neighbours
    noise: float  # the standard deviation across the surface

    def __getitem__(self, kept: np.ndarray) -> Cloud:
        return Cloud(self.points[kept], self.normals[kept], self.interior[kept], self.spacing, self.noise)

    def without_canal(self, entrance: np.ndarray, depth: float) -> Cloud:
        """Less what lies `depth` mm under the canal's `entrance` (3,). Open walls would pull a blocked canal inward."""
        x, y, z = (self.points - entrance).T
        return self[(np.hypot(x, z) > CANAL_RADIUS_MM) | (y > -depth)]


def _visibility_votes(points: np.ndarray, planes: TangentPlanes) -> np.ndarray:
    """(n,): Σ normal · eye over the eyes that see each point. It is negative where the normal points into the flesh."""
    pixel = max(EYE_PIXEL_SPACINGS * planes.spacing, LEAST_EYE_PIXEL_MM)
    size = int(4 * CROP_RADIUS_MM / pixel)  # twice the crop's diameter, as the crop is not centred on the origin
    votes = np.zeros(len(points))
    for eye in EYES:
        top, cells = height_field(points, swing(OUTWARD, eye), pixel, size)
        visible = points @ eye > top.ravel()[cells] - pixel
        votes += visible * (planes.normals @ eye)
    return votes


def _outward_normals(planes: TangentPlanes, votes: np.ndarray, mesh_normals: np.ndarray | None) -> np.ndarray:
    """(n, 3): those of a mesh if its faces are wound alike, whichever way, and else those of the planes."""
    if mesh_normals is None:
        return planes.oriented_normals(votes)
    same_side = np.sign(np.sum(planes.normals * mesh_normals, 1))
    agreement = np.sum(votes * same_side) / np.abs(votes).sum()
    if abs(agreement) > LEAST_WINDING_AGREEMENT:
        normals = planes.smoothed(mesh_normals) if planes.noise > NOISY_MESH_MM else mesh_normals
        return np.sign(agreement) * normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)
    return planes.oriented_normals(votes)


def cloud_of(points: np.ndarray, mesh_normals: np.ndarray | None = None, to_cameras: np.ndarray | None = None) -> Cloud:
    """An even cloud from points (n, 3) near the template, in mm.

    Points from a mesh come with its normals (n, 3). Those from depth views come with unit vectors (n, 3) towards the
    cameras that saw them, which then tell the air from the flesh.
    """
    grid = VoxelGrid(points, SPACING_MM)
    points = grid.means(points)
    planes = tangent_planes(points, LEAST_PLANE_WIDTH_MM)
    if to_cameras is None:
        votes = _visibility_votes(points, planes)
    else:
        votes = np.sum(planes.normals * grid.means(to_cameras), 1)
    normals = _outward_normals(planes, votes, None if mesh_normals is None else grid.means(mesh_normals))

    normal_component = np.sum(planes.centroid_offsets * normals, 1)
    tangential_offsets = planes.centroid_offsets - normal_component[:, None] * normals
    interior = np.linalg.norm(tangential_offsets, axis=1) < EDGE_OFFSET * max(planes.spacing, SPACING_MM)
    on_surface = np.abs(normal_component) < max(OUTLIER_NOISES * planes.noise, OUTLIER_SPACINGS * planes.spacing)
    return Cloud(points, normals, interior, planes.spacing, planes.noise)[on_surface]


class Scan:
    """A mesh or point cloud in its own frame and unit.

    `points` (n, 3) cover it, less outliers. `centre` is their mean, and `extent` the diameter of the ball around it
    that holds nearly all of them.
    """

    _HELD_PERCENT = 99.5  # so that the last outliers do not set the extent

    def __init__(self, mesh: Mesh) -> None:
        self._vertices = mesh.vertices
        self._faces = faces_without_spikes(mesh) if len(mesh.faces) else mesh.faces
        if len(self._faces):
            self.points = sample_surface(self._vertices, self._faces, OVERVIEW_POINTS)[0]
            a, b, c = (self._vertices.take(corners, 0) for corners in self._faces.T)
            self._first_corners = a
            self._face_reaches = np.maximum(lengths(b - a), lengths(c - a))  # no part of a face is further from a
        else:
            chosen = np.random.default_rng(0).permutation(len(self._vertices))[:OVERVIEW_POINTS]
            self.points = without_strays(self._vertices[chosen])
        self.centre = self.points.mean(0)
        radii = np.linalg.norm(self.points - self.centre, axis=1)
        self.extent = 2 * float(np.percentile(radii, self._HELD_PERCENT))

    def around(self, to_ear: np.ndarray, middle: np.ndarray) -> Cloud | None:
        """The part near `middle`, in the frame and mm that `to_ear` (4, 4) leads to. None if there is next to none."""
        linear, shift = to_ear[:3, :3], to_ear[:3, 3]
        place = np.linalg.solve(linear, middle - shift)
        radius = CROP_RADIUS_MM / np.linalg.norm(linear[0])  # both in the scan
        if not len(self._faces):
            points = self._vertices[lengths(self._vertices - place) < radius] @ linear.T + shift
            return cloud_of(without_strays(points)) if len(points) >= LEAST_POINTS else None

        # A large face can reach into the crop although its corners lie outside.
        reaching = lengths(self._first_corners - place) < radius + self._face_reaches
        if not reaching.any():
            return None
        used, faces = renumbered(self._faces.compress(reaching, 0))
        vertices = self._vertices[used] @ linear.T + shift
        voxels = face_areas(vertices, faces).sum() / SPACING_MM**2
        count = int(min(SAMPLES_PER_VOXEL * voxels, MOST_SAMPLES)) + 1
        points, normals = sample_surface(vertices, faces, count)
        inside = np.linalg.norm(points - middle, axis=1) < CROP_RADIUS_MM
        return cloud_of(points[inside], normals[inside]) if inside.sum() >= LEAST_POINTS else None
