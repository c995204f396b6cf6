"""Parametric outer ears, their HRTFs, and sound metrics. Lengths are in mm, angles in degrees.

Names load on first use, so importing pinna costs nothing and torch is needed only for networks.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pinna.caching import ensure_cache
from pinna.errors import PinnaError
from pinna.version import __version__

ensure_cache()

_HOMES = {
    "acoustics.comparison": ("hrtf_distance",),
    "acoustics.head": ("Head", "head"),
    "data.hrtf": ("Hrtf",),
    "acoustics.pipeline": ("hrtf",),
    "acoustics.solution": ("Settings",),
    "data.batch": ("Batch",),
    "files.meshes": ("Mesh", "read_mesh", "write_mesh"),
    "files.sofa": ("read_sofa",),
    "files.sofa_writing": ("write_sofa",),
    "files.sounds": ("read_sound", "write_sound"),
    "files.store": ("load", "read", "write"),
    "fitting.scans": ("fit", "fit_batch"),
    "learning.dataset": ("pack",),
    "learning.network": ("Network",),
    "learning.prediction": ("predict",),
    "metrics.distances": ("distance",),
    "rig.anthropometry": ("measure",),
    "blender.rig": ("BlendRig",),
    "rig.meshing": ("mesh",),
    "data.parameters": ("DEFAULT", "NAMES"),
    "rig.sampling": ("parameter_batch", "sample"),
    "rig.template": ("template",),
    "sound.binaural": ("listen",),
    "data.sound": ("Sound",),
    "sound.metrics": ("Metrics", "sound_distance"),
    "sound.textures": ("texture",),
    "data.cameras": ("Cameras", "millimetres"),
    "views.flaws": ("Flaws",),
    "views.rasteriser": ("rasterise",),
    "views.rendering": ("render",),
}
__all__ = ["PinnaError", "__version__"]
__all__ += [name for names in _HOMES.values() for name in names]

if TYPE_CHECKING:
    from pinna.acoustics.comparison import hrtf_distance as hrtf_distance
    from pinna.acoustics.head import Head as Head
    from pinna.acoustics.head import head as head
    from pinna.acoustics.pipeline import hrtf as hrtf
    from pinna.acoustics.solution import Settings as Settings
    from pinna.blender.rig import BlendRig as BlendRig
    from pinna.data.batch import Batch as Batch
    from pinna.data.cameras import Cameras as Cameras
    from pinna.data.cameras import millimetres as millimetres
    from pinna.data.hrtf import Hrtf as Hrtf
    from pinna.data.parameters import DEFAULT as DEFAULT
    from pinna.data.parameters import NAMES as NAMES
    from pinna.data.sound import Sound as Sound
    from pinna.files.meshes import Mesh as Mesh
    from pinna.files.meshes import read_mesh as read_mesh
    from pinna.files.meshes import write_mesh as write_mesh
    from pinna.files.sofa import read_sofa as read_sofa
    from pinna.files.sofa_writing import write_sofa as write_sofa
    from pinna.files.sounds import read_sound as read_sound
    from pinna.files.sounds import write_sound as write_sound
    from pinna.files.store import load as load
    from pinna.files.store import read as read
    from pinna.files.store import write as write
    from pinna.fitting.scans import fit as fit
    from pinna.fitting.scans import fit_batch as fit_batch
    from pinna.learning.dataset import pack as pack
    from pinna.learning.network import Network as Network
    from pinna.learning.prediction import predict as predict
    from pinna.metrics.distances import distance as distance
    from pinna.rig.anthropometry import measure as measure
    from pinna.rig.meshing import mesh as mesh
    from pinna.rig.sampling import parameter_batch as parameter_batch
    from pinna.rig.sampling import sample as sample
    from pinna.rig.template import template as template
    from pinna.sound.binaural import listen as listen
    from pinna.sound.metrics import Metrics as Metrics
    from pinna.sound.metrics import sound_distance as sound_distance
    from pinna.sound.textures import texture as texture
    from pinna.views.flaws import Flaws as Flaws
    from pinna.views.rasteriser import rasterise as rasterise
    from pinna.views.rendering import render as render


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"pinna.{home}"), name)
    raise AttributeError(f"module 'pinna' has no attribute {name!r}")
