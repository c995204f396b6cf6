"""The layer of restoration: from a fit that follows its scan to the ear that the scanner could not see whole."""

from dataclasses import replace

import numpy as np

from pinna.fitting.detail import mended
from pinna.fitting.elastic import surface_of
from pinna.fitting.fitted import Fit
from pinna.geometry.mesh import Mesh
from pinna.restoration.controls import controls_of
from pinna.restoration.network import Restorer
from pinna.restoration.plug import plug
from pinna.restoration.relief import Relief
from pinna.rig.template import Template, template


def valid_displacement(rig: Template, relief: Relief, moves: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """(v, 3) mm that leave no faults: the skin's outward `moves` (v,), with the microphone's `shift` (3,)."""
    displacement = controls_of(rig).displacement(relief, moves, shift)
    return mended(surface_of(rig), relief.mesh.vertices, displacement)


def restored(ear: Fit, restorer: Restorer) -> Fit:
    """A fit of the restorer's rig at its true scale, with its `restoration`."""
    rig = template(restorer.rig)
    vertices = ear.vertices()
    plugging = mended(surface_of(rig), vertices, plug(Mesh(vertices, rig.faces.astype(np.int64)), controls_of(rig)))
    relief = Relief(Mesh(vertices + plugging, rig.faces))
    return replace(ear, restoration=plugging + valid_displacement(rig, relief, *restorer.moves(relief)))
