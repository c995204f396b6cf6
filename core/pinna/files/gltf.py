"""Binary glTF, which fixes its unit and axes: metres, with +y up. Blender turns that into z up as we do."""

import io
import json
import struct
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from pinna.errors import PinnaError
from pinna.version import __version__

_TO_GLTF = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # our x, z and −y are its x, y and z
_HEADER = struct.Struct("<12xI4x")  # ends with the length and the type of the JSON chunk
_DECODED = "KHR_draco_mesh_compression", "KHR_mesh_quantization"
_OF_APPEARANCE = "material", "texture", "light"  # extensions with these in their names move no vertex
LARGEST_METRES = 20  # no scene with a person's ear is larger, and no ear in mm is smaller
LEAST_IN_OTHER_UNITS = 1  # an ear in inches is larger
_SIDEWAYS = 0.8  # the least cosine between an ear's mean normal and the y axis
_EAR_FACES = 18_882  # of the rig of pinna 0.2


@dataclass(frozen=True)
class Origin:
    """Which program wrote a file. Not all keep to the standard's unit and axes."""

    generator: str

    @classmethod
    def of(cls, file: IO[bytes], source: str) -> "Origin":
        """From the start of an open file. Refuses one whose vertices could not be decoded."""
        (length,) = _HEADER.unpack(file.read(_HEADER.size))
        tree = json.loads(file.read(length))
        file.seek(0)
        for name in tree.get("extensionsRequired", ()):
            if name not in _DECODED and not any(word in name for word in _OF_APPEARANCE):
                raise PinnaError(
                    f"{source} needs glTF's extension {name}; export it with no compression, or with Draco"
                )
        return cls(str(tree["asset"].get("generator", "")))

    def unit(self, extent: float, given: str | None) -> str:
        """Metres, unless the size shows that the writer kept its scan's own unit."""
        if self.generator.startswith("pinna") or extent < LEAST_IN_OTHER_UNITS:
            return "m"
        return given or ("m" if extent < LARGEST_METRES else "mm")

    def has_our_axes(self, vertices: np.ndarray, faces: np.ndarray) -> bool:
        """Whether pinna 0.2 wrote it, with +z up and under trimesh's name: in mm or, for a fit, in its scan's unit.

        An ear of its rig in metres differs from a standard file in nothing. It is taken for standard if it faces
        sideways once it is turned, as one in the ear frame does.
        """
        extent = np.ptp(vertices, axis=0).max()
        if "trimesh" not in self.generator:
            return False
        if len(faces) != _EAR_FACES:
            return bool(extent >= LARGEST_METRES)
        a, b, c = vertices[faces.T]
        outward = upright(np.cross(b - a, c - a).sum(0))
        return bool(extent >= LEAST_IN_OTHER_UNITS or abs(outward[1]) < _SIDEWAYS * np.linalg.norm(outward))


def upright(vertices: np.ndarray) -> np.ndarray:
    """From glTF's axes to ours."""
    return vertices @ _TO_GLTF


def encode(geometry: Any) -> bytes:
    """A trimesh object in mm. Vertices have single precision, so the offset of a distant one goes into its node."""
    import trimesh

    metres = geometry.vertices @ _TO_GLTF.T / 1000
    centre = metres.mean(0)
    offset = centre if np.abs(centre).max() > np.ptp(metres, axis=0).max() else np.zeros(3)
    geometry.vertices = metres - offset
    scene = trimesh.Scene()
    scene.add_geometry(geometry, transform=trimesh.transformations.translation_matrix(offset))

    def sign(tree: dict[str, Any]) -> None:
        tree["asset"]["generator"] = f"pinna {__version__}"

    scene.export(buffer := io.BytesIO(), "glb", tree_postprocessor=sign)
    return buffer.getvalue()
