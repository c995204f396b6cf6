"""Mesh and point-cloud files."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pinna.data.batch import Batch
from pinna.errors import PinnaError
from pinna.files.atomic import new_file, new_folder
from pinna.files.schema import check_mesh

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
MAX_BYTES = 1 << 30
READABLE = ("ply", "stl", "obj", "glb", "off", "xyz")
WRITABLE = ("ply", "stl", "obj", "glb")
COLOURED = ("ply", "obj", "glb")


@dataclass(frozen=True)
class Mesh:
    """vertices: (v, 3); faces: (f, 3), of which a point cloud has none."""

    vertices: np.ndarray
    faces: np.ndarray

    def mirrored(self) -> "Mesh":
        """The other ear: y changes sign, and faces still point outward."""
        return Mesh(self.vertices * [1, -1, 1], self.faces[:, ::-1])


def format_of(path: Path) -> str:
    return path.suffix[1:].lower()


def _welded(vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    """Each position once, in order of first use. STL files and texture seams repeat them."""
    bits = (vertices + 0.0).view(np.uint64)
    order = np.lexsort(bits.T)
    fresh = np.r_[True, (np.diff(bits[order], axis=0) != 0).any(1)]
    first = np.empty(len(order), np.int64)
    first[order] = order[fresh][fresh.cumsum() - 1]
    kept = first == np.arange(len(first))
    return Mesh(vertices[kept], (kept.cumsum() - 1)[first][faces])


def read_mesh(path: str | Path, units: str = "mm") -> Mesh:
    """All geometry in a file as one mesh or point cloud, in mm."""
    import trimesh

    path = Path(path)
    if format_of(path) not in READABLE:
        raise PinnaError(f"{path} is not a mesh file by its name; use one of {', '.join(READABLE)}")
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise PinnaError(f"{path} is larger than {MAX_BYTES >> 20:,} MB; decimate it, or save it as binary PLY")
    try:
        with path.open("rb") as file:
            scene = trimesh.load_scene(file, format_of(path), process=False, skip_materials=True)
        parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)]
        starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
        vertices = np.vstack([np.empty((0, 3)), *(part.vertices for part in parts)])
        triangles = (np.reshape(getattr(part, "faces", []), (-1, 3)) + start for part, start in zip(parts, starts))
        faces = np.vstack([np.empty((0, 3)), *triangles]).astype(np.int64)
    except OSError as error:
        raise PinnaError(f"cannot read {path}: {error.strerror}; check the name") from None
    except Exception:  # trimesh's parsers raise whatever the broken bytes lead to
        raise PinnaError(f"{path} is cut off or not valid {format_of(path).upper()}; export it again") from None
    try:
        check_mesh(vertices[None], faces)
    except PinnaError as error:
        raise PinnaError(f"{path}: {error}") from None
    return _welded(vertices * MILLIMETRES[units], faces)


def mesh_batch(path: str | Path, units: str = "mm") -> Batch:
    """A mesh file as a batch of one ear, named after the file."""
    mesh = read_mesh(path, units)
    rows = {"id": np.array([Path(path).stem]), "vertices": mesh.vertices[None]}
    return Batch("meshes", rows, {"faces": mesh.faces}, source=str(path))


def encode(mesh: Mesh, form: str, colours: np.ndarray | None = None) -> bytes:
    """The bytes of a mesh file, with vertex colours (v, 3) of 0 to 255 if given."""
    import trimesh

    if len(mesh.faces):
        geometry = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=colours, process=False)
    elif form == "stl":
        raise PinnaError("STL cannot hold a point cloud; write PLY")
    else:
        geometry = trimesh.PointCloud(mesh.vertices, colours)
    geometry.export(buffer := io.BytesIO(), form)
    return buffer.getvalue()


def write_mesh(path: str | Path, mesh: Mesh, colours: np.ndarray | None = None) -> None:
    path = Path(path)
    allowed = WRITABLE if colours is None else COLOURED
    if format_of(path) not in allowed:
        raise PinnaError(f"cannot write this mesh as {path.name}; end the name in one of {', '.join(allowed)}")
    with new_file(path) as part:
        part.write_bytes(encode(mesh, format_of(path), colours))


class FileNames:
    """Turns ids into names that stay inside a folder and differ, even where letter case does not count."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def __call__(self, ear: str) -> str:
        name = stem = re.sub(r"[^\w.-]", "_", ear)[:60].lstrip(".-") or "ear"
        copy = 1
        while name.casefold() in self._taken:
            copy += 1
            name = f"{stem}-{copy}"
        self._taken.add(name.casefold())
        return name


def write_meshes(folder: str | Path, ears: Iterable[tuple[str, Mesh]], form: str = "ply") -> int:
    """One file an ear, named by its id. They appear together, once all are written. Returns their number."""
    names, count = FileNames(), 0
    with new_folder(Path(folder)) as part:
        for count, (ear, mesh) in enumerate(ears, 1):  # noqa: B007
            (part / f"{names(ear)}.{form}").write_bytes(encode(mesh, form))
    return count


def each_mesh(batches: Iterable[Batch]) -> Iterator[tuple[str, Mesh]]:
    """Id and mesh of each ear in batches of meshes."""
    for batch in batches:
        faces, inverted = batch.shared["faces"], batch.rows.get("inverted", np.zeros(len(batch), bool))
        for ear, vertices, reverse in zip(batch.rows["id"], batch.rows["vertices"], inverted):
            yield str(ear), Mesh(vertices, faces[:, ::-1] if reverse else faces)
