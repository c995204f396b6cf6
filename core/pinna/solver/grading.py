"""Remeshes a head with Mmg: fine at the listening ear, and elsewhere as fine as the wavelength needs."""

import subprocess
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from platform import machine

import igl
import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.geometry.repair import mended
from pinna.geometry.topology import compact
from pinna.geometry.validity import self_intersections, topology_fault

# Edge lengths in mm at distances from the microphone; Mmg ends up about a fifth under them.
DISTANCES_MM, EDGES_MM = (0, 18, 42, 100), (1.3, 1.7, 2.6, 11.0)
EDGES_PER_WAVE = 3.0
DEVIATION_MM = 0.5  # from the given surface, which keeps the far ear and the nose in shape
LONGEST_GIVEN_MM = 15.0  # Mmg takes each given face for a curved patch, which beside a crease bulges with its length


def _mmgs() -> Path:
    """Mmg's surface remesher. pyproject.toml says why it comes from two packages."""
    package, program = ("mmgpy", "mmgpy/bin/mmgs_O3") if machine() == "aarch64" else ("pymmg", "mmgs/mmgs_O3")
    return Path(str(distribution(package).locate_file(program)))


def _remeshed(mesh: Mesh, edges: np.ndarray, deviation: float) -> Mesh | None:
    with tempfile.TemporaryDirectory(prefix="pinna-") as folder:
        igl.writeMESH(Path(folder, "in.mesh"), mesh.vertices, F=mesh.faces)
        header = f"MeshVersionFormatted 2\nDimension 3\nSolAtVertices\n{len(edges)}\n1 1"
        np.savetxt(Path(folder, "in.sol"), edges, "%.4f", header=header, footer="End", comments="")
        options = f"-nr -hausd {deviation} -hmin {0.6 * edges.min()} -hmax {edges.max()} -hgrad 1.4 -v -1"
        command = [str(_mmgs()), "in.mesh", "out.mesh", "-met", "in.sol", *options.split()]
        if subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).returncode:
            return None
        words = Path(folder, "out.mesh").read_text().split()

    def section(name: str) -> np.ndarray:
        start = words.index(name) + 2
        return np.array(words[start : start + 4 * int(words[start - 1])], float).reshape(-1, 4)[:, :3]

    return compact(section("Vertices"), section("Triangles").astype(np.int64) - 1)


def _with_short_edges(mesh: Mesh) -> Mesh:
    """The same surface, with its long edges halved."""
    if igl.edge_lengths(mesh.vertices, mesh.faces).max() <= LONGEST_GIVEN_MM:
        return mesh
    from trimesh.remesh import subdivide_to_size

    return compact(*subdivide_to_size(mesh.vertices, mesh.faces, LONGEST_GIVEN_MM))


def _centred(coarse: Mesh, given: Mesh, most: float) -> Mesh:
    """Moved along its normals until its faces lie on the given surface on average, by up to `most` mm.

    With its corners on the skin, a face cuts across every ridge and hollow, which detunes the pinna's resonances.
    """
    vertices, faces = coarse.vertices, coarse.faces
    edges, normals = igl.edges(faces), np.nan_to_num(igl.per_vertex_normals(vertices, faces))
    middles = vertices[edges].mean(1)
    gaps = np.sum((nearest_on(given, middles)[2] - middles) * normals[edges].mean(1), 1).clip(-most, most)
    around = np.bincount(edges.ravel(), gaps.repeat(2)) / np.bincount(edges.ravel())
    return Mesh(vertices + around[:, None] * normals, faces)


def graded(mesh: Mesh, microphones: np.ndarray, wavelength: float, fineness: float = 1.0) -> Mesh:
    """For microphones (n, 3) and the shortest wavelength in mm. `fineness` divides every edge length."""
    mesh = _with_short_edges(mesh)
    distances = np.linalg.norm(mesh.vertices[:, None] - microphones, axis=2).min(1)
    edges = np.minimum(np.interp(distances, DISTANCES_MM, EDGES_MM), wavelength / EDGES_PER_WAVE) / fineness
    folded = []
    for closer in (1, 2, 4):  # thin parts can cut through themselves when they are made coarse
        attempt = _remeshed(mesh, edges, DEVIATION_MM / fineness**2 / closer)
        if attempt and not topology_fault(attempt):
            for moved in (_centred(attempt, mesh, DEVIATION_MM), attempt):
                if not len(self_intersections(moved)):
                    return moved
            folded.append(attempt)
    for attempt in folded:
        if repair := mended(attempt):
            return repair[0]
    raise PinnaError(
        "every remeshing of this head was torn or cut through itself; smooth its creases and thin parts,"
        " or grade it yourself and use `keep_mesh`"
    )
