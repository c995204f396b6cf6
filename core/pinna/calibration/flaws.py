"""What scanners do to an ear, each with a random strength. All keep the rig's vertices and leave its rim in place."""

from collections.abc import Callable

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pinna.geometry.decimation import decimated
from pinna.geometry.diffusion import Diffusion
from pinna.geometry.nearest import nearest_on
from pinna.geometry.normals import dots, lengths
from pinna.restoration.controls import Controls
from pinna.restoration.relief import CAMERAS, Relief, bounded

Flaw = Callable[[Relief, Controls, np.random.Generator], np.ndarray]  # gives the displacement (v, 3) in mm

SMOOTHING_MM = 0.3, 0.9
BRIDGED_OPENNESS = 0.2, 0.5  # skin that is more open stays
BRIDGING_STEPS = 2, 14
FEW_CAMERAS = 3, 9
LOWEST_CAMERA = 0.35  # the cosine with +y
SEEN_COSINE = 0.25
SEEN_HOLD, UNSEEN_HOLD = 20, (0.15, 1.0)  # per mm², against the membrane's pull
SAGITTA_MM, EDGE_MM = (0.2, 0.6), (2.5, 5)
COARSE_SHARE = 0.85  # of the way to the coarse faces; all of it would leave some of the rig's with no area
PLUG_RADIUS_MM, PLUG_HEIGHT_MM, PLUG_OFFSET_MM = (3, 5), (-3, 2.5), 1.2
NOISE_MM = 0.03, 0.15


def smoothed(ear: Relief, controls: Controls, random: np.random.Generator) -> np.ndarray:
    """Ridges sink, and grooves rise."""
    return Diffusion(ear.mesh, random.uniform(*SMOOTHING_MM))(ear.mesh.vertices) - ear.mesh.vertices


def bridged(ear: Relief, controls: Controls, random: np.random.Generator) -> np.ndarray:
    """Hidden hollows fill up, by a smoothing that only ever adds flesh."""
    hidden = np.interp(ear.openness, [0, random.uniform(*BRIDGED_OPENNESS)], [1, 0])
    vertices = ear.mesh.vertices
    for _ in range(random.integers(*BRIDGING_STEPS)):
        step = ear.blur(vertices) - vertices
        vertices = vertices + step * ear.blur(hidden * (dots(step, ear.directions) > 0))[:, None]
    return vertices - ear.mesh.vertices


def seen_by_few(ear: Relief, controls: Controls, random: np.random.Generator) -> np.ndarray:
    """What a few cameras miss is drawn towards a membrane: (W + L) x = W vertices, with the holds W."""
    cameras = random.choice(np.flatnonzero(CAMERAS[:, 1] > LOWEST_CAMERA), random.integers(*FEW_CAMERAS), replace=False)
    seen = ear.blur(1.0 * (ear.views[:, cameras].max(1) > SEEN_COSINE))
    holds = sparse.diags(controls.blur.areas * (SEEN_HOLD * seen**2 + random.uniform(*UNSEEN_HOLD)))
    membrane = -igl.cotmatrix(controls.rest.vertices, controls.rest.faces)
    return splu((holds + membrane).tocsc()).solve(holds @ ear.mesh.vertices) - ear.mesh.vertices


def coarse(ear: Relief, controls: Controls, random: np.random.Generator) -> np.ndarray:
    """Large, flat faces."""
    faces = decimated(ear.mesh, random.uniform(*SAGITTA_MM), random.uniform(*EDGE_MM))
    return COARSE_SHARE * (nearest_on(faces, ear.mesh.vertices).points - ear.mesh.vertices)


def plugged(ear: Relief, controls: Controls, random: np.random.Generator) -> np.ndarray:
    """The canal is closed further in or further out."""
    middle = ear.mesh.vertices[controls.canal] + random.normal(0, PLUG_OFFSET_MM, 3) * [1, 0, 1]
    radii = lengths(ear.mesh.vertices - middle) / random.uniform(*PLUG_RADIUS_MM)
    heights = random.uniform(*PLUG_HEIGHT_MM) * np.exp(-(radii**4) / 2) * controls.is_outer
    return bounded(heights, ear.flesh, ear.air + 1)[:, None] * ear.blur(ear.directions, 4)


def noisy(ear: Relief, controls: Controls, random: np.random.Generator) -> np.ndarray:
    """Ripples, as the fit's detail follows them."""
    ripples = ear.blur(random.normal(size=len(controls.free)))
    return (random.uniform(*NOISE_MM) / ripples.std() * ripples)[:, None] * ear.directions


FLAWS: tuple[Flaw, ...] = smoothed, bridged, seen_by_few, coarse, plugged, plugged, noisy, noisy
