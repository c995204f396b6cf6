"""Plugs an open canal at its entrance, where measurements have their microphone.

A fit can follow an open canal's walls for some mm. The entrance is where the concha becomes too narrow for a ball that
is a little wider than a canal. So that ball is let down as far as it goes, and a membrane spans the pit under it.
"""

import igl
import numpy as np
from scipy.spatial import cKDTree

from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import dots, lengths, vertex_normals
from pinna.restoration.controls import Controls

BALL_MM = 4.5  # its radius
# Its centre is sought on a grid, so far beside the fit's canal and so far above it.
STEP_MM, BESIDE_MM, ABOVE_MM = 0.3, 3.0, 14.0
IN_CONCHA_MM = 3.0  # under the tragus; a ball that stops higher up has met a narrow concha, and no canal
CANAL_MM = 9  # at rest, the pit's skin lies within this of the canal
SHALLOW_MM, DEEP_MM = 1.2, 2.0  # a pit under the first is a plugged canal's own, and one over the second is filled


def _lowest_ball(ear: Mesh, canal: np.ndarray) -> np.ndarray | None:
    """The centre (3,) of the ball in the air that comes nearest to the `canal`, or None if there is no room for one."""
    beside = np.arange(-BESIDE_MM, BESIDE_MM + STEP_MM / 2, STEP_MM)
    offsets = np.stack(np.meshgrid(beside, np.arange(BALL_MM / 2, ABOVE_MM, STEP_MM), beside), -1).reshape(-1, 3)
    centres = canal + offsets
    distances, nearest = cKDTree(ear.vertices).query(centres)
    is_in_air = dots(centres - ear.vertices[nearest], vertex_normals(ear.vertices, ear.faces)[nearest]) > 0
    fits = is_in_air & (distances >= BALL_MM)
    return centres[fits][lengths(offsets[fits]).argmin()] if fits.any() else None


def plug(ear: Mesh, controls: Controls) -> np.ndarray:
    """The displacement (v, 3) in mm that plugs an ear. It is 0 for one that is plugged already."""
    vertices, rest = ear.vertices, controls.rest
    centre = _lowest_ball(ear, vertices[controls.canal])
    if centre is None or centre[1] > vertices[controls.is_tragus, 1].max() - IN_CONCHA_MM:
        return np.zeros_like(vertices)
    depths = centre[1] - BALL_MM - vertices[:, 1]
    share = np.interp(depths[controls.canal], [SHALLOW_MM, DEEP_MM], [0, 1])
    if not share:
        return np.zeros_like(vertices)

    is_near = lengths(rest.vertices - rest.vertices[controls.canal]) < CANAL_MM
    in_pit = is_near & controls.is_outer & (depths > 0)
    held = np.flatnonzero(~in_pit)
    spanned = igl.harmonic(rest.vertices, rest.faces, held, vertices[held], 1)
    return share * in_pit[:, None] * (spanned - vertices)
