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
    from pinna.rig.skinning import Skin

TEMPLATES = Path(__file__).with_name("templates")  # a file for each rig, named by its digest
RIG_OF_0_2 = "2aa878484aee4586"
NEWEST_RIG = RIG_OF_0_2  # on which new ears are made


@dataclass(frozen=True, eq=False)
class Template:
    """A left ear and its controls, in mm in the ear frame."""

    rest: np.ndarray  # (v, 3)
    faces: np.ndarray  # (f, 3), anticlockwise from outside
    ends: np.ndarray  # (9, 2, 3): start and end of each curve
    tangents: np.ndarray  # (9, 2, 3)
    weights: np.ndarray  # (v, 9); what is left of 1 holds the vertex still
    keys: np.ndarray  # (18, v, 3)
    regions: np.ndarray  # (v,) indices into region_names
    region_names: np.ndarray
    landmarks: np.ndarray  # vertex indices, one for each of landmark_names
    landmark_names: np.ndarray
    modes: np.ndarray  # (145, 144): how `--vary all` moves parameters together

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
        handles = np.concatenate([self.skeleton.handles, self.ends[..., None]], -1)
        return np.vstack([np.eye(3, 4)[None], handles.reshape(-1, 3, 4)])

    @property
    def lacks(self) -> np.ndarray:
        return np.zeros(len(NAMES), bool)

    @cached_property
    def skin(self) -> "Skin":
        # Sampling needs the digest alone, and must not wait for numba.
        from pinna.rig.skinning import Skin

        return Skin(self.rest, self.skeleton, self.weights, self.keys)

    def _checked(self, parameters: np.ndarray, chosen: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """As the kernels take them, which check no index."""
        rows = np.asarray(parameters, float)
        if rows.shape[-1:] != (len(NAMES),) or not np.isfinite(rows).all():
            raise PinnaError(f"an ear takes {len(NAMES)} finite parameters; start from a copy of pinna.DEFAULT")
        return rows, np.arange(len(self.rest))[slice(None) if chosen is None else chosen]

    def vertices(self, parameters: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """All or the chosen vertices (n, v, 3) in mm for parameters (n, 144), or (v, 3) for one row."""
        rows, chosen = self._checked(parameters, chosen)
        return self.skin.vertices(rows.reshape(-1, len(NAMES)), chosen).reshape(*rows.shape[:-1], len(chosen), 3)

    def jacobian(self, parameters: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """Derivatives (v, 3, 144) of all or the chosen vertices at one ear's parameters (144,)."""
        return self.skin.jacobian(*self._checked(parameters, chosen))

    def save(self, path: Path) -> None:
        with h5py.File(path, "w") as file:
            for field in fields(self):
                value = getattr(self, field.name)
                if value.dtype.kind == "U":
                    value = value.astype("S")
                file.create_dataset(field.name, data=value, compression="gzip", shuffle=True)


@cache
def released_rig(digest: str) -> Template | None:
    """The rig with this digest, if a release has had it."""
    path = next((path for path in TEMPLATES.glob("*.h5") if path.stem == digest), None)
    if path is None:
        return None
    with h5py.File(path, "r", locking=False) as file:
        arrays = {name: dataset[()] for name, dataset in file.items()}
    return Template(**{name: a.astype(str) if a.dtype.kind == "S" else a for name, a in arrays.items()})


def template(digest: str | None = None) -> Template:
    """The built-in rig, or with a `digest` that of an earlier release. Stored ears find their own."""
    if (rig := released_rig(digest or NEWEST_RIG)) is None:
        raise PinnaError(f"no release of pinna up to this one has had the rig {digest}; upgrade pinna")
    return rig
