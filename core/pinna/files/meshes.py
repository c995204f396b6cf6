"""Mesh and point-cloud files."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np

from pinna.aliases import Note
from pinna.data.meshes import Meshes, check_mesh
from pinna.errors import PinnaError, check_choice, warn
from pinna.files import gltf, ply, xyz
from pinna.files.atomic import new_file, new_folder
from pinna.geometry.mesh import Mesh, check_faces
from pinna.geometry.topology import welded

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
MAX_BYTES = 1 << 30
READABLE = ("ply", "stl", "obj", "glb", "off", "xyz")
WRITABLE = ("ply", "stl", "obj", "glb")
COLOURED = ("ply", "obj", "glb")
LEAST_MM = 15  # across; an ear with its skirt is 80 mm, 8 cm or 3 inches
SMALL_MM = 40  # a head in cm is smaller
IN_METRES = 0.03, 0.9  # from a child's ear to a bust, which are this small in no other unit
ROUNDING = 1e-5  # of a mesh's size: what single precision may cost


def format_of(path: Path) -> str:
    return path.suffix[1:].lower()


def without_missing(mesh: Mesh, name: object, note: Note) -> Mesh:
    """Less the points that are NaN or infinite, as depth cameras mark what they missed, and less their faces."""
    known = np.isfinite(mesh.vertices).all(1)
    if known.all():
        return mesh
    faces = mesh.faces[known[mesh.faces].all(1)] if len(mesh.faces) else mesh.faces
    if not known.any() or (len(mesh.faces) and not len(faces)):
        raise PinnaError(f"nothing of {name} is left without the points that are NaN or infinite; export it again")
    note(f"left out {np.count_nonzero(~known):,} points of {name} that are NaN or infinite")
    return Mesh(mesh.vertices[known], (known.cumsum() - 1)[faces.astype(np.int64)])


def _through_trimesh(file: IO[bytes], form: str) -> tuple[np.ndarray, np.ndarray]:
    import trimesh

    scene = trimesh.load_scene(file, form, process=False, skip_materials=True)
    parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)]
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    vertices = np.vstack([np.empty((0, 3)), *(part.vertices for part in parts)])
    triangles = (np.reshape(getattr(part, "faces", []), (-1, 3)) + start for part, start in zip(parts, starts))
    return vertices, np.vstack([np.empty((0, 3)), *triangles]).astype(np.int64)


def _decoded(file: IO[bytes], form: str) -> tuple[np.ndarray, np.ndarray]:
    if form == "xyz":
        return xyz.read_points(file), np.empty((0, 3), np.int64)
    try:
        vertices, faces = _through_trimesh(file, form)
        if form == "ply":  # trimesh takes every face of a binary file to be as long as the first
            check_faces(vertices, faces)
        return vertices, faces
    except (ValueError, PinnaError):
        if form != "ply":
            raise
    file.seek(0)
    return ply.read_polygons(file)


def _from_gltf(mesh: Mesh, origin: gltf.Origin, given: str | None, name: object, note: Note) -> tuple[Mesh, str]:
    """With +z up, and its unit."""
    unit = origin.unit(mesh.extent, given)
    if unit != given and (given or mesh.extent >= gltf.LEAST_IN_OTHER_UNITS):
        note(f"took {name}, which is {mesh.extent:.3g} across, to be in {unit}")
    if origin.has_our_axes(mesh.vertices, mesh.faces):
        note(f"took {name} to have +z up, as pinna 0.2 wrote GLB")
        return mesh, unit
    return Mesh(gltf.upright(mesh.vertices), mesh.faces), unit


def read_scan(path: str | Path, units: str | None = None, note: Note = warn) -> tuple[Mesh, str | None]:
    """All geometry in a file, with +z up but in the file's own numbers, and their unit if it is given or fixed."""
    path, form = Path(path), format_of(Path(path))
    if units is not None:
        check_choice("unit", units, MILLIMETRES)
    if path.is_dir():
        raise PinnaError(f"{path} is a folder; name the mesh files in it, as in {path / '*.ply'}")
    if form not in READABLE:
        raise PinnaError(f"{path} is not a mesh file by its name; export the scan as one of {', '.join(READABLE)}")
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise PinnaError(f"{path} is larger than {MAX_BYTES >> 20:,} MB; decimate it, or save it as binary PLY")
    try:
        with path.open("rb") as file:
            origin = gltf.Origin.of(file, str(path)) if form == "glb" else None
            vertices, faces = _decoded(file, form)
    except PinnaError:
        raise
    except OSError as error:
        raise PinnaError(f"cannot read {path}: {error.strerror}; check the name") from None
    except Exception:  # parsers raise whatever the broken bytes lead to
        raise PinnaError(f"{path} is cut off or not valid {form.upper()}; export it again") from None
    try:
        check_mesh(np.nan_to_num(vertices, posinf=0, neginf=0)[None], faces)
    except PinnaError as error:
        raise PinnaError(f"{path}: {error}") from None
    mesh = without_missing(Mesh(vertices, faces), path, note)
    if len(mesh.faces) and not mesh.extent:
        raise PinnaError(f"all vertices of {path} decode to one point; export it again, with no compression")
    if origin:
        mesh, units = _from_gltf(mesh, origin, units, path, note)
    return welded(mesh), units


def read_mesh(path: str | Path, units: str | None = None, note: Note = warn) -> Mesh:
    """All geometry in a file as one mesh or point cloud, in mm. The file is in `units`: by default mm, but GLB in m."""
    mesh, unit = read_scan(path, units, note)
    return mesh.scaled(MILLIMETRES[unit or "mm"])


def _unit_by_size(mesh: Mesh, name: object, note: Note, any_size: bool) -> str:
    """That of an ear or a head whose unit nobody has stated."""
    size = f"{name} is {mesh.extent:.3g} across"
    if IN_METRES[0] <= mesh.extent <= IN_METRES[1]:
        note(f"{size}, so took it to be in m")
        return "m"
    if mesh.extent < LEAST_MM and not any_size:
        raise PinnaError(f"{size}, which is no ear's or head's size in mm or m; give its `units`")
    if mesh.extent < SMALL_MM:
        note(f"{size}; took it to be in mm, so give `units` if it is not")
    return "mm"


def mesh_batch(path: str | Path, units: str | None = None, note: Note = warn, any_size: bool = False) -> Meshes:
    """A mesh file as a batch of one ear in mm, named after the file. With no `units`, its size must show them.

    With `any_size`, one whose size does not is taken to be in mm.
    """
    mesh, unit = read_scan(path, units, note)
    mesh = mesh.scaled(MILLIMETRES[unit or _unit_by_size(mesh, path, note, any_size)])
    return Meshes(id=np.array([Path(path).stem]), vertices=mesh.vertices[None], faces=mesh.faces, source=str(path))


def encode(mesh: Mesh, form: str, colours: np.ndarray | None = None) -> bytes:
    """The bytes of a mesh file, with vertex colours (v, 3) of 0 to 255 if given. For GLB the mesh must be in mm."""
    import trimesh

    vertices = np.asarray(mesh.vertices, float)
    if not np.isfinite(vertices).all():
        raise PinnaError("a vertex is NaN or infinite; leave it out before writing the mesh")
    needs_doubles = np.abs(vertices.astype(np.float32) - vertices).max() > ROUNDING * mesh.extent
    if form == "stl" and not len(mesh.faces):
        raise PinnaError("STL cannot hold a point cloud; write PLY")
    if form == "stl" and needs_doubles:
        raise PinnaError("this mesh lies so far from the origin that STL's 7 digits would deform it; write PLY or OBJ")
    if form == "ply" and needs_doubles:
        return ply.encode_doubles(vertices, np.reshape(mesh.faces, (-1, 3)), colours)
    if len(mesh.faces):
        geometry = trimesh.Trimesh(vertices, mesh.faces, vertex_colors=colours, process=False)
    else:
        geometry = trimesh.PointCloud(vertices, colours)
    if form == "glb":
        return gltf.encode(geometry)
    geometry.export(buffer := io.BytesIO(), form)
    return buffer.getvalue()


def write_mesh(path: str | Path, mesh: Mesh, colours: np.ndarray | None = None) -> None:
    """In the format that the name ends in. GLB takes the mesh to be in mm, and holds it in m with +y up."""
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
