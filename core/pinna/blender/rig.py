"""A rig in a `.blend` file, evaluated by Blender itself."""

from pathlib import Path

import numpy as np

from pinna.blender.session import Blender
from pinna.data.ears import Ears
from pinna.data.parameters import DEFAULT, NAMES, REACH, SHAPE
from pinna.data.record import checked
from pinna.errors import PinnaError
from pinna.files.atomic import new_file
from pinna.rig.channels import Channels, to_channels, to_parameters
from pinna.rig.sampling import parameter_batch

_MAGICS = (b"BLENDER", b"\x28\xb5\x2f\xfd", b"\x1f\x8b")  # plain, Zstandard and gzip
SIZE_MM = 15, 500


class BlendRig:
    """The rig in a file or, with no path, the built-in one made anew in Blender. Scripts in the file never run."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.source = str(path or "the built-in rig")
        if path:
            try:
                with open(path, "rb") as file:
                    if not file.read(8).startswith(_MAGICS):
                        raise PinnaError(f"{path} is not a Blender file; give a .blend")
            except OSError as error:
                raise PinnaError(f"cannot read {path}: {error.strerror}; check the name") from None
        self._blender = Blender()
        if not path:
            self._blender("build")
        found = self._blender("open_rig", path=str(Path(path).resolve()) if path else "", source=self.source)
        if not len(found["faces"]) or not SIZE_MM[0] < np.ptp(found["rest"], axis=0).max() < SIZE_MM[1]:
            raise PinnaError(f"{self.source} has no mesh of an ear's size; make one Blender unit a millimetre")
        self.digest: str = found["digest"]
        self.faces: np.ndarray = found["faces"]
        self.bones: np.ndarray = found["bones"]
        self.region_names: np.ndarray = found["region_names"]
        self.regions = np.zeros(len(found["rest"]), int)
        self.regions[self.faces] = found["face_regions"].clip(0, len(self.region_names) - 1)[:, None]
        self.lacks = np.zeros(len(NAMES), bool)
        self.lacks[SHAPE] = ~found["has_key"]
        self._pose, self._stray = Channels.from_flat(found["pose"]), found["stray"]

    def _flat(self, parameters: np.ndarray) -> np.ndarray:
        for column in np.flatnonzero(self.lacks & (parameters != DEFAULT))[:1]:
            raise PinnaError(f"{self.source} has no shape key for {NAMES[column]}; leave that parameter at 0")
        return to_channels(parameters, self.bones).flat()

    def vertices(self, parameters: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """All or the chosen vertices (n, v, 3) in mm for parameters (n, 144), or (v, 3) for one row."""
        poses = [self._flat(row) for row in np.reshape(parameters, (-1, len(NAMES)))]
        vertices = self._blender("evaluate", poses=poses)["vertices"].reshape(*np.shape(parameters)[:-1], -1, 3)
        return vertices if chosen is None else vertices[..., chosen, :]

    def jacobian(self, parameters: np.ndarray) -> np.ndarray:
        """Derivatives (v, 3, 144) by forward differences, with steps well above Blender's rounding."""
        steps = REACH / 20
        shapes = self.vertices(np.vstack([parameters, parameters + np.diag(steps * ~self.lacks)]))
        return np.ascontiguousarray(np.moveaxis(shapes[1:] - shapes[0], 0, -1) / steps, np.float32)

    def saved_pose(self) -> Ears:
        """The pose in the file, as one ear's parameters."""
        if self._stray:
            raise PinnaError(
                f"bone '{self._stray}' in {self.source} is posed in a way that no parameter holds;"
                " only move and turn handles, and only scale bendy bones, evenly"
            )
        ear = parameter_batch([Path(self.source).stem], to_parameters(self._pose, self.bones)[None], self, self.source)
        return checked(ear)

    def save(self, path: str | Path, parameters: np.ndarray = DEFAULT) -> None:
        """Write the rig, posed as one ear."""
        with new_file(Path(path), ".blend") as part:
            self._blender("save", pose=self._flat(parameters), path=str(part))
