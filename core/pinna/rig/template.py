"""The rigs that ship with pinna. `python -m pinna.anatomy` adds one, and none is ever changed or removed."""

import hashlib
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from pinna.data.parameters import NAMES
from pinna.errors import PinnaError
from pinna.rig.bones import Skeleton

if TYPE_CHECKING:
    from pinna.rig.skinning import Skinning

TEMPLATES = Path(__file__).with_name("templates")  # a file for each rig, named by its digest
RIG_OF_0_2 = "2aa878484aee4586"
NEWEST_RIG = RIG_OF_0_2  # on which new ears are made


@dataclass(frozen=True, eq=False)
class Template:
    """A built-in rig: a left ear and its controls, in mm in the ear frame."""

    rest: np.ndarray  # (v, 3)
    faces: np.ndarray  # (f, 3), anticlockwise from outside
    ends: np.ndarray  # (9, 2, 3): start and end of each curve
    tangents: np.ndarray  # (9, 2, 3): unit vectors there, from start to end
    weights: np.ndarray  # (v, 9) of the curves; with what is left of 1, a vertex follows the pose alone
    keys: np.ndarray  # (18, v, 3): each shape key's offsets at an amount of 1
    regions: np.ndarray  # (v,) indices into region_names
    region_names: np.ndarray
    landmarks: np.ndarray  # vertex indices, one for each of landmark_names
    landmark_names: np.ndarray
    modes: np.ndarray  # (145, 144): how `sample` with "all" moves parameters together

    @cached_property
    def digest(self) -> str:
        """Names this rig in files. It covers every stored array and the parameters' names."""
        digest = hashlib.sha256(" ".join(NAMES).encode())
        for field in fields(self):
            digest.update(getattr(self, field.name).tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def skeleton(self) -> Skeleton:
        return Skeleton(self.ends, self.tangents)

    @property
    def bones(self) -> np.ndarray:
        """(19, 3, 4): the rest matrices of the parent and of the handles, as Blender has them."""
        parent = np.eye(3, 4)
        handles = np.concatenate([self.skeleton.handle_frames, self.ends[..., None]], -1)
        return np.vstack([parent[None], handles.reshape(-1, 3, 4)])

    @property
    def lacks(self) -> np.ndarray:
        """(144,), all false: a built-in rig has every parameter."""
        return np.zeros(len(NAMES), bool)

    @cached_property
    def skin(self) -> Skinning:
        # Sampling needs the digest alone, and must not wait for numba.
        from pinna.rig.skinning import Skinning

        return Skinning(self.rest, self.skeleton, self.weights, self.keys)

    def _checked(self, parameters: np.ndarray, chosen: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Parameters and vertex indices as the kernels take them, which check neither."""
        rows = np.asarray(parameters, float)
        if rows.shape[-1:] != (len(NAMES),) or not np.isfinite(rows).all():
            raise PinnaError(f"an ear takes {len(NAMES)} finite parameters; start from a copy of pinna.DEFAULT")
        indices = np.arange(len(self.rest))
        return rows, indices if chosen is None else indices[chosen]

    def vertices(self, parameters: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """All or the chosen vertices (n, v, 3) in mm for parameters (n, 144), or (v, 3) for one row."""
        rows, chosen = self._checked(parameters, chosen)
        vertices = self.skin.vertices(rows.reshape(-1, len(NAMES)), chosen)
        return vertices.reshape(*rows.shape[:-1], len(chosen), 3)

    def jacobian(self, parameters: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """Derivatives (v, 3, 144) of all or the chosen vertices at one ear's parameters (144,)."""
        return self.skin.jacobian(*self._checked(parameters, chosen))

    def save(self, path: str | Path) -> None:
        """Write it as HDF5, with a dataset for each field."""
        with h5py.File(path, "w") as file:
            for field in fields(self):
                value = getattr(self, field.name)
                if value.dtype.kind == "U":
                    value = value.astype("S")
                file.create_dataset(field.name, data=value, compression="gzip", shuffle=True)


@cache
def released_rig(digest: str) -> Template | None:
    """The rig with this digest, if a release has had it."""
    paths = {path.stem: path for path in TEMPLATES.glob("*.h5")}  # a digest comes from a user's file, so it is no path
    if digest not in paths:
        return None
    with h5py.File(paths[digest], "r", locking=False) as file:
        arrays = {name: dataset[()] for name, dataset in file.items()}
    texts = {name: array.astype(str) for name, array in arrays.items() if array.dtype.kind == "S"}
    return Template(**arrays | texts)


def template(digest: str | None = None) -> Template:
    """Give the built-in rig, on which new ears are made.

    With a `digest`, give that rig of this or an earlier release. Stored ears find their own without it.
    """
    rig = released_rig(digest or NEWEST_RIG)
    if rig is None:
        raise PinnaError(f"no release of pinna up to this one has had the rig {digest}; upgrade pinna")
    return rig
