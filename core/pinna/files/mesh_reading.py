"""Reads mesh and point-cloud files."""

from pathlib import Path
from typing import IO

import numpy as np

from pinna.aliases import Note
from pinna.data.meshes import Meshes, check_mesh
from pinna.errors import PinnaError, check_choice, warn
from pinna.files import gltf, ply, xyz
from pinna.files.names import MESH_FORMATS, format_of
from pinna.geometry.mesh import Mesh, check_faces
from pinna.geometry.topology import welded

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
MAX_BYTES = 1 << 30
LEAST_MM = 15  # across; an ear with its skirt is 80 mm, 8 cm or 3 inches
SMALL_MM = 40  # a head in cm is smaller
IN_METRES = 0.03, 0.9  # from a child's ear to a bust, which are this small in no other unit


def without_missing(mesh: Mesh, name: object, note: Note) -> Mesh:
    """Less the points that are NaN or infinite, as depth cameras mark what they missed, and less their faces."""
    known = np.isfinite(mesh.vertices).all(1)
    if known.all():
        return mesh
    has_faces = len(mesh.faces) > 0
    faces = mesh.faces[known[mesh.faces].all(1)] if has_faces else mesh.faces
    if not known.any() or (has_faces and not len(faces)):
        raise PinnaError(f"nothing of {name} is left without the points that are NaN or infinite; export it again")
    note(f"left out {np.count_nonzero(~known):,} points of {name} that are NaN or infinite")
    new_index = known.cumsum() - 1
    return Mesh(mesh.vertices[known], new_index[faces.astype(np.int64)])


def _through_trimesh(file: IO[bytes], form: str) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and the faces of all objects in a scene."""
    import trimesh

    scene = trimesh.load_scene(file, form, process=False, skip_materials=True)
    vertices = [np.empty((0, 3))]
    faces = [np.empty((0, 3), np.int64)]
    for part in scene.dump():
        if isinstance(part, trimesh.Trimesh):
            faces.append(np.reshape(part.faces, (-1, 3)) + sum(map(len, vertices)))
        if isinstance(part, trimesh.Trimesh | trimesh.PointCloud):
            vertices.append(part.vertices)
    return np.vstack(vertices), np.vstack(faces).astype(np.int64)


def _decoded(file: IO[bytes], form: str) -> tuple[np.ndarray, np.ndarray]:
    if form == "xyz":
        return xyz.read_points(file), np.empty((0, 3), np.int64)
    if form != "ply":
        return _through_trimesh(file, form)
    try:
        vertices, faces = _through_trimesh(file, form)
        check_faces(vertices, faces)
        return vertices, faces
    except ValueError, PinnaError:  # trimesh takes every face of a binary file to be as long as the first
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


def _check_file(path: Path) -> None:
    if path.is_dir():
        raise PinnaError(f"{path} is a folder; name the mesh files in it, as in {path / '*.ply'}")
    if format_of(path) not in MESH_FORMATS:
        raise PinnaError(f"{path} is not a mesh file by its name; export the scan as one of {', '.join(MESH_FORMATS)}")
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise PinnaError(f"{path} is larger than {MAX_BYTES >> 20:,} MB; decimate it, or save it as binary PLY")


def read_scan(path: str | Path, units: str | None = None, note: Note = warn) -> tuple[Mesh, str | None]:
    """All geometry in a file, with +z up but in the file's own numbers, and their unit if it is given or fixed."""
    path = Path(path)
    form = format_of(path)
    if units is not None:
        check_choice("unit", units, MILLIMETRES)
    _check_file(path)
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
    """All geometry in a PLY, STL, OBJ, GLB, OFF or XYZ file, as one mesh or point cloud in mm.

    `units` is that of the file: "mm", "cm", "m" or "in". By default it is mm, but m for GLB.
    """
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
    """A mesh file as a record of one row in mm, named after the file. With no `units`, its size must show them.

    With `any_size`, one whose size does not is taken to be in mm.
    """
    mesh, unit = read_scan(path, units, note)
    mesh = mesh.scaled(MILLIMETRES[unit or _unit_by_size(mesh, path, note, any_size)])
    return Meshes(id=np.array([Path(path).stem]), vertices=mesh.vertices[None], faces=mesh.faces, source=str(path))
