"""Writes mesh and point-cloud files."""

import io
from pathlib import Path

import numpy as np

from pinna.data.joining import only_ear
from pinna.data.meshes import Meshes, each_mesh
from pinna.data.record import Records, batches_of
from pinna.errors import PinnaError, check_choice
from pinna.files import gltf, ply
from pinna.files.atomic import new_file, new_folder
from pinna.files.names import FileNames, format_of, names_a_folder
from pinna.geometry.mesh import Mesh

WRITABLE = "ply", "stl", "obj", "glb"
COLOURED = "ply", "obj", "glb"
ROUNDING = 1e-5  # of a mesh's size: what single precision may cost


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
    buffer = io.BytesIO()
    geometry.export(buffer, form)
    return buffer.getvalue()


def write_mesh(path: str | Path, mesh: Mesh, colours: np.ndarray | None = None) -> None:
    """Write a PLY, STL, OBJ or GLB file, by its name, with vertex `colours` (v, 3) of 0 to 255 if given.

    GLB takes the mesh to be in mm, and holds it in m with +y up.
    """
    path = Path(path)
    allowed = WRITABLE if colours is None else COLOURED
    if format_of(path) not in allowed:
        raise PinnaError(f"cannot write this mesh as {path.name}; end the name in one of {', '.join(allowed)}")
    with new_file(path) as part:
        part.write_bytes(encode(mesh, format_of(path), colours))


def write_meshes(path: str | Path, batches: Records, format: str = "ply") -> int:
    """Write `Meshes` as mesh files, and return their number.

    `path` is a folder, which gets a file of this `format` for each id once all are made, or else the mesh file for a
    single ear. Fits keep their scan's unit, except in GLB, which fixes its own.
    """
    to_one_file = format_of(Path(path)) in WRITABLE and not names_a_folder(path)
    form = format_of(Path(path)) if to_one_file else format
    check_choice("format", form, WRITABLE)
    meshes = (batch.require(Meshes) for batch in batches_of(batches))
    if form == "glb":
        meshes = (batch.in_millimetres() for batch in meshes)
    if to_one_file:
        write_mesh(path, only_ear(meshes, path, "name a folder DIR/ or FILE.h5, or choose a fit's `side`").mesh())
        return 1
    names = FileNames()
    count = 0
    with new_folder(Path(path)) as part:
        for ear, mesh in each_mesh(meshes):
            (part / f"{names(ear)}.{form}").write_bytes(encode(mesh, form))
            count += 1
    return count
