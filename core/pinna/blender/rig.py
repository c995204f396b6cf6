"""A rig in a `.blend` file, evaluated by Blender itself."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pinna.blender.session import Blender
from pinna.data.ears import Ears
from pinna.data.parameters import DEFAULT, NAMES, REACH, SHAPE
from pinna.data.record import checked
from pinna.errors import PinnaError
from pinna.files.atomic import new_file
from pinna.rig.channels import Channels, to_channels, to_parameters
from pinna.rig.interface import Rig
from pinna.rig.sampling import parameter_batch
from pinna.rig.template import Template, template

_SIGNATURES = (b"BLENDER", b"\x28\xb5\x2f\xfd", b"\x1f\x8b")  # plain, Zstandard and gzip
_DIFFERENCE_STEPS = REACH / 20  # well above Blender's rounding

# Of the longest side of the mesh's box. They catch a rig in the wrong unit.
LEAST_EXTENT_MM = 15
MOST_EXTENT_MM = 500


def _check_signature(path: str | Path) -> None:
    """Refuse another kind of file before Blender is started for it."""
    try:
        with open(path, "rb") as file:
            start = file.read(max(map(len, _SIGNATURES)))
    except OSError as error:
        raise PinnaError(f"cannot read {path}: {error.strerror}; check the name") from None
    if not start.startswith(_SIGNATURES):
        raise PinnaError(f"{path} is not a Blender file; give a .blend")


def _arrays_of(rig: Template) -> dict[str, Any]:
    """All that Blender builds a rig from."""
    chords = {"chord_frames": rig.skeleton.chord_frames, "chord_lengths": rig.skeleton.chord_lengths}
    return asdict(rig) | chords | {"bones": rig.bones, "digest": rig.digest}


class BlendRig:
    """A rig that Blender evaluates. Every function that takes a `rig` takes this.

    `path` names a `.blend` file, whose scripts never run. With no path, a built-in rig is made anew in Blender:
    `built_in`, which is one of `template()`, or else the newest.
    """

    def __init__(self, path: str | Path | None = None, built_in: Rig | None = None) -> None:
        self.source = str(path or "the built-in rig")
        if path:
            _check_signature(path)
        self._blender = Blender()
        if path:
            found = self._blender("open_rig", path=str(Path(path).resolve()), source=self.source)
        else:
            self._blender("build", **_arrays_of(template(built_in.digest if built_in else None)))
            found = self._blender("open_rig", path="", source=self.source)
        if not len(found["faces"]) or not LEAST_EXTENT_MM < np.ptp(found["rest"], axis=0).max() < MOST_EXTENT_MM:
            raise PinnaError(f"{self.source} has no mesh of an ear's size; make one Blender unit a millimetre")

        self.digest: str = found["digest"]
        self.faces: np.ndarray = found["faces"]
        self.bones: np.ndarray = found["bones"]
        self.region_names: np.ndarray = found["region_names"]
        self.regions = np.zeros(len(found["rest"]), int)  # a vertex takes that of one of its faces
        self.regions[self.faces] = found["face_regions"].clip(0, len(self.region_names) - 1)[:, None]
        self.lacks = np.zeros(len(NAMES), bool)
        self.lacks[SHAPE] = ~found["has_key"]
        self._saved_pose = Channels.from_flat(found["saved_pose"])
        self._stray_bone = found["stray_bone"]

    def _flat_channels(self, parameters: np.ndarray) -> np.ndarray:
        needs_lacking_key = self.lacks & (parameters != DEFAULT)
        if needs_lacking_key.any():
            name = NAMES[needs_lacking_key.argmax()]
            raise PinnaError(f"{self.source} has no shape key for {name}; leave that parameter at 0")
        return to_channels(parameters, self.bones).flat()

    def vertices(self, parameters: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """All or the chosen vertices (n, v, 3) in mm for parameters (n, 144), or (v, 3) for one row."""
        poses = [self._flat_channels(row) for row in np.reshape(parameters, (-1, len(NAMES)))]
        vertices = self._blender("evaluate", poses=poses)["vertices"].reshape(*np.shape(parameters)[:-1], -1, 3)
        return vertices if chosen is None else vertices[..., chosen, :]

    def jacobian(self, parameters: np.ndarray) -> np.ndarray:
        """Derivatives (v, 3, 144) at one ear's parameters (144,), by forward differences."""
        steps = np.diag(np.where(self.lacks, 0, _DIFFERENCE_STEPS))
        shapes = self.vertices(np.vstack([parameters, parameters + steps]))
        differences = np.moveaxis(shapes[1:] - shapes[0], 0, -1)
        return np.ascontiguousarray(differences / _DIFFERENCE_STEPS, np.float32)

    def saved_pose(self) -> Ears:
        """The pose in the file, as one ear's parameters."""
        if self._stray_bone:
            raise PinnaError(
                f"bone '{self._stray_bone}' in {self.source} is posed in a way that no parameter holds;"
                " only move and turn handles, and only scale bendy bones, evenly"
            )
        parameters = to_parameters(self._saved_pose, self.bones)
        return checked(parameter_batch([Path(self.source).stem], parameters[None], self, self.source))

    def save(self, path: str | Path, parameters: np.ndarray = DEFAULT) -> None:
        """Write the rig as a `.blend` file, posed by one ear's parameters (144,)."""
        with new_file(Path(path), ".blend") as part:
            self._blender("save", pose=self._flat_channels(parameters), path=str(part))
