"""Draw, render, recover and score parametric outer ears. Lengths are in mm, angles in degrees.

Names load on first use, so importing pinna costs nothing and torch is needed only for networks.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pinna.errors import PinnaError
from pinna.version import __version__

_HOMES = {
    "files.batch": ("Batch",),
    "files.meshes": ("Mesh", "read_mesh", "write_mesh"),
    "files.store": ("load", "read", "write"),
    "fitting.scans": ("fit",),
    "learning.dataset": ("pack",),
    "learning.network": ("Network",),
    "learning.prediction": ("predict",),
    "metrics.distances": ("distance",),
    "rig.anthropometry": ("measure",),
    "rig.blend": ("BlendRig",),
    "rig.meshing": ("mesh",),
    "rig.parameters": ("DEFAULT", "NAMES"),
    "rig.sampling": ("parameter_batch", "sample"),
    "rig.template": ("template",),
    "views.cameras": ("Cameras", "millimetres"),
    "views.rasteriser": ("rasterise",),
    "views.rendering": ("render",),
}
__all__ = ["PinnaError", "__version__"]
__all__ += [name for names in _HOMES.values() for name in names]

if TYPE_CHECKING:
    from pinna.files.batch import Batch as Batch
    from pinna.files.meshes import Mesh as Mesh
    from pinna.files.meshes import read_mesh as read_mesh
    from pinna.files.meshes import write_mesh as write_mesh
    from pinna.files.store import load as load
    from pinna.files.store import read as read
    from pinna.files.store import write as write
    from pinna.fitting.scans import fit as fit
    from pinna.learning.dataset import pack as pack
    from pinna.learning.network import Network as Network
    from pinna.learning.prediction import predict as predict
    from pinna.metrics.distances import distance as distance
    from pinna.rig.anthropometry import measure as measure
    from pinna.rig.blend import BlendRig as BlendRig
    from pinna.rig.meshing import mesh as mesh
    from pinna.rig.parameters import DEFAULT as DEFAULT
    from pinna.rig.parameters import NAMES as NAMES
    from pinna.rig.sampling import parameter_batch as parameter_batch
    from pinna.rig.sampling import sample as sample
    from pinna.rig.template import template as template
    from pinna.views.cameras import Cameras as Cameras
    from pinna.views.cameras import millimetres as millimetres
    from pinna.views.rasteriser import rasterise as rasterise
    from pinna.views.rendering import render as render


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"pinna.{home}"), name)
    raise AttributeError(f"module 'pinna' has no attribute {name!r}")
