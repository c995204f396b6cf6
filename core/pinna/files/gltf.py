"""Binary glTF, which fixes its unit and axes: metres, with +y up. Blender turns that into z up as we do."""

import io
import json
import struct
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.normals import area_normals
from pinna.version import __version__

_TO_GLTF = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # our x, z and −y are its x, y and z
_HEADER = struct.Struct("<12xI4x")  # ends with the length and the type of the JSON chunk
_DECODED_EXTENSIONS = "KHR_draco_mesh_compression", "KHR_mesh_quantization"
_APPEARANCE_WORDS = "material", "texture", "light"  # extensions with these in their names move no vertex

# A mesh's extent, in the file's own numbers, shows whether those can be metres.
_LARGEST_METRES = 20  # no scene with a person's ear is larger, and no ear in mm is smaller
LEAST_IN_OTHER_UNITS = 1  # an ear in inches is larger

_SIDEWAYS_COSINE = 0.8  # between the y axis and the mean normal of an ear in the ear frame, at least
_EAR_FACES = 18_882  # of the rig of pinna 0.2


def _is_readable(extension: str) -> bool:
    return extension in _DECODED_EXTENSIONS or any(word in extension for word in _APPEARANCE_WORDS)


def _faces_sideways(vertices: np.ndarray, faces: np.ndarray) -> bool:
    mean_normal = area_normals(vertices, faces).sum(0)
    return bool(abs(mean_normal[1]) >= _SIDEWAYS_COSINE * np.linalg.norm(mean_normal))


@dataclass(frozen=True)
class Origin:
    """Which program wrote a file. Not all keep to the standard's unit and axes."""

    generator: str

    @classmethod
    def of(cls, file: IO[bytes], source: str) -> Origin:
        """From the start of an open file. Refuses one whose vertices could not be decoded."""
        (length,) = _HEADER.unpack(file.read(_HEADER.size))
        tree = json.loads(file.read(length))
        file.seek(0)
        for name in tree.get("extensionsRequired", ()):
            if not _is_readable(name):
                raise PinnaError(
                    f"{source} needs glTF's extension {name}; export it with no compression, or with Draco"
                )
        return cls(str(tree["asset"].get("generator", "")))

    def unit(self, extent: float, given: str | None) -> str:
        """Metres, unless the size shows that the writer kept its scan's own unit."""
        if self.generator.startswith("pinna") or extent < LEAST_IN_OTHER_UNITS:
            return "m"
        if given:
            return given
        return "m" if extent < _LARGEST_METRES else "mm"

    def has_our_axes(self, vertices: np.ndarray, faces: np.ndarray) -> bool:
        """Whether pinna 0.2 wrote it, with +z up and under trimesh's name: in mm or, for a fit, in its scan's unit.

        An ear of its rig in metres differs from a standard file in nothing. It is taken for standard if it faces
        sideways once it is turned, as one in the ear frame does.
        """
        if "trimesh" not in self.generator:
            return False
        extent = float(np.ptp(vertices, axis=0).max())
        if len(faces) != _EAR_FACES:
            return extent >= _LARGEST_METRES
        return extent >= LEAST_IN_OTHER_UNITS or not _faces_sideways(upright(vertices), faces)


def upright(vertices: np.ndarray) -> np.ndarray:
    """Vertices (v, 3) from glTF's axes to ours."""
    return vertices @ _TO_GLTF


def encode(geometry: Any) -> bytes:
    """The file for a trimesh object in mm, whose vertices are changed.

    glTF has single precision, so a mesh that lies far from the origin is centred, and its offset goes into its node.
    """
    import trimesh

    metres = geometry.vertices @ _TO_GLTF.T / 1000
    centre = metres.mean(0)
    is_distant = np.abs(centre).max() > np.ptp(metres, axis=0).max()
    offset = centre if is_distant else np.zeros(3)
    geometry.vertices = metres - offset
    scene = trimesh.Scene()
    scene.add_geometry(geometry, transform=trimesh.transformations.translation_matrix(offset))

    def sign(tree: dict[str, Any]) -> None:
        tree["asset"]["generator"] = f"pinna {__version__}"

    buffer = io.BytesIO()
    scene.export(buffer, "glb", tree_postprocessor=sign)
    return buffer.getvalue()
