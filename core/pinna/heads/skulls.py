"""Closed heads to which ears can be stitched: a smooth one, or a scan's. All are in mm in the head frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from pinna.errors import PinnaError
from pinna.geometry.decimation import decimated
from pinna.geometry.mesh import Mesh
from pinna.geometry.repair import mended
from pinna.geometry.resurfacing import directions_and_radii, icosphere, resurfaced, shrink_wrapped
from pinna.geometry.topology import compact, largest_part, outward
from pinna.geometry.validity import self_intersections, topology_fault

SIZE_LIMITS_MM = {"width": (110, 200), "depth": (140, 260), "height": (150, 280)}
CENTRE = np.array([5.0, 0, 25])  # of a head, from the point between its canals
ELLIPSOID_SUBDIVISIONS = 5  # 20,480 faces
VOXEL_MM = 2.5  # for a scan that needs a new surface; finer ones keep more of its shape, and close only narrower slits
CLOUD_RADII_MM = 40, 150  # from the centre: nearer points cannot be skin, and further ones are the shoulders

# Checking, stitching and the solver's remeshing all take time in proportion to the faces.
MOST_SCAN_FACES = 250_000  # a scan with more is thinned
SAGITTAS_MM = 0.05, 0.1, 0.2  # by which an edge may then cut through the skin, tried in turn
LONGEST_EDGE_MM = 4.0  # longer ones would leave too few vertices where the head bends to meet an ear

# A head is whole if it has skin in enough of the directions from its centre.
WHOLE_FRACTION = 0.85
PROBE_SUBDIVISIONS = 3  # 642 directions
NECK_BELOW_Z = -0.5  # directions more than 30° below the horizon meet the neck, and do not count
PROBE_RADIANS = 0.15  # skin counts for a direction within this angle of it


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


def ellipsoid(size: Size) -> Mesh:
    """The smooth head."""
    sphere = icosphere(ELLIPSOID_SUBDIVISIONS)
    semi_axes = np.array([size.depth, size.width, size.height]) / 2
    return Mesh(CENTRE + sphere.vertices * semi_axes, sphere.faces)


def thinned(scan: Mesh) -> Mesh:
    """A scan with no more faces than its shape needs, if it has very many. A noisy one is followed less closely."""
    for sagitta in SAGITTAS_MM:
        if len(scan.faces) <= MOST_SCAN_FACES:
            break
        scan = decimated(scan, sagitta, LONGEST_EDGE_MM)
    return scan


def is_whole(scan: Mesh) -> bool:
    """Whether there is skin in nearly all directions. A scan of the face and the ears alone has no back and top."""
    probes = icosphere(PROBE_SUBDIVISIONS).vertices
    probes = probes[probes[:, 2] > NECK_BELOW_Z]
    directions, _ = directions_and_radii(np.vstack([scan.vertices, scan.centres]), CENTRE)
    gaps, _ = cKDTree(directions).query(probes)  # chords of the unit sphere, which are nearly the angles
    return bool(np.mean(gaps < PROBE_RADIANS) > WHOLE_FRACTION)


def closed(scan: Mesh, is_thinned: bool = False) -> tuple[Mesh, bool]:
    """A whole head's scan as one valid solid, and whether that is the scan's own surface."""
    if not len(scan.faces):
        least, most = CLOUD_RADII_MM
        radii = np.linalg.norm(scan.vertices - CENTRE, axis=1)
        return shrink_wrapped(scan.vertices[(radii > least) & (radii < most)], CENTRE), False
    scan = outward(compact(scan.vertices, scan.faces))
    main = largest_part(scan)
    if not topology_fault(main):
        cutting = self_intersections(main)
        if not len(cutting):
            return main, True
        if is_thinned and (repair := mended(main, cutting)):  # the sides of a narrow slit can have crossed
            return repair[0], True
    return resurfaced(scan, VOXEL_MM), False
