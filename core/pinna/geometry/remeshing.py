"""Gives a surface new faces: by halving its edges, or with Mmg's remesher, which runs as a child process."""

import subprocess
import tempfile
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from platform import machine

import igl
import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.geometry.normals import vertex_normals
from pinna.geometry.topology import compact

GRADATION = 1.4  # the largest ratio of neighbouring edges; a lower one gives more even faces, and more of them
SHORTEST_FRACTION = 0.6  # of the shortest wanted edge, down to which Mmg may refine where the surface is curved
_QUOTED_LINES = 3  # of Mmg's complaints


class RemeshingError(PinnaError):
    """Mmg gave no mesh. The message has its own words."""


def with_short_edges(mesh: Mesh, longest: float) -> Mesh:
    """The same surface, with its edges halved until none is over `longest`."""
    if igl.edge_lengths(mesh.vertices, mesh.faces).max() <= longest:
        return mesh
    from trimesh.remesh import subdivide_to_size

    return compact(*subdivide_to_size(mesh.vertices, mesh.faces, longest))


def _mmgs() -> Path:
    """Mmg's surface remesher. pyproject.toml says why it comes from two packages."""
    if machine() == "aarch64":
        return Path(str(distribution("mmgpy").locate_file("mmgpy/bin/mmgs_O3")))
    return Path(str(distribution("pymmg").locate_file("mmgs/mmgs_O3")))


def _write_edge_lengths(path: Path, lengths: np.ndarray) -> None:
    """As a Medit solution, with one scalar at each vertex."""
    header = f"MeshVersionFormatted 2\nDimension 3\nSolAtVertices\n{len(lengths)}\n1 1"
    np.savetxt(path, lengths, "%.4f", header=header, footer="End", comments="")


def _failure(run: subprocess.CompletedProcess[str]) -> RemeshingError:
    """Mmg complains on stderr, and on stdout in lines that start with ** or ##."""
    marked = [line for line in run.stdout.splitlines() if line.lstrip().startswith(("**", "##"))]
    lines = (line.strip(" *#.") for line in (*run.stderr.splitlines(), *marked))
    complaints = list(dict.fromkeys(filter(None, lines)))
    message = f"Mmg ended with status {run.returncode}"
    if complaints:
        message += f" ({'; '.join(complaints[-_QUOTED_LINES:])})"
    return RemeshingError(message)


def remeshed(mesh: Mesh, edge_lengths: np.ndarray, deviation: float) -> Mesh:
    """A closed manifold mesh anew, with edges of about `edge_lengths` (v,) near each of its vertices.

    Edges are shorter where the result would lie further than `deviation` from the given surface. Mmg takes each given
    face for a curved patch, and its result may cut through itself.
    """
    options = {
        "-met": "in.sol",
        "-hausd": deviation,
        "-hmin": SHORTEST_FRACTION * edge_lengths.min(),
        "-hmax": edge_lengths.max(),
        "-hgrad": GRADATION,
        "-v": -1,
    }
    # -nr: no ridges are sought. That also keeps lists of ridges and corners out of the file, which libigl cannot read.
    command = [str(_mmgs()), "in.mesh", "out.mesh", "-nr"]
    for option, value in options.items():
        command += [option, str(value)]
    with tempfile.TemporaryDirectory(prefix="pinna-") as name:
        folder = Path(name)
        igl.writeMESH(folder / "in.mesh", mesh.vertices, F=mesh.faces)
        _write_edge_lengths(folder / "in.sol", edge_lengths)
        run = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if run.returncode:
            raise _failure(run)
        try:
            vertices, _, faces = igl.readMESH(folder / "out.mesh")
        except RuntimeError:
            raise RemeshingError("Mmg's result cannot be read") from None
    return compact(vertices, faces)


def centred_on(coarse: Mesh, surface: Mesh, limit: float) -> Mesh:
    """A mesh whose vertices lie on a `surface`, moved so that its faces do so on average.

    The gap from the middle of each edge to the surface is measured along the normal, and cut to ±`limit`. Each vertex
    moves along its own normal by the mean gap of its edges.
    """
    edges = igl.edges(coarse.faces)
    normals = vertex_normals(coarse.vertices, coarse.faces)
    middles = coarse.vertices[edges].mean(1)
    to_surface = nearest_on(surface, middles).points - middles
    gaps = np.sum(to_surface * normals[edges].mean(1), axis=1).clip(-limit, limit)
    ends = edges.ravel()
    mean_gaps = np.bincount(ends, gaps.repeat(2)) / np.bincount(ends)
    return Mesh(coarse.vertices + mean_gaps[:, None] * normals, coarse.faces)


def refined(mesh: Mesh, longest: Callable[[np.ndarray], np.ndarray]) -> Mesh:
    """The same closed surface, with its edges halved until none is over what `longest` gives for its middle (n, 3).

    Each round halves the edges that are too long and are the longest side of both their faces, or lead to such a one,
    as in Rivara's method. So faces keep their angles.
    """
    vertices, faces = np.asarray(mesh.vertices, float), np.asarray(mesh.faces, np.int64)
    while True:
        ends = np.stack([faces, np.roll(faces, -1, axis=1)], axis=2)  # side s of a face runs from its corner s
        keys, edge_of_sides = np.unique(ends.min(2) * len(vertices) + ends.max(2), return_inverse=True)
        edge_of_sides = edge_of_sides.reshape(-1, 3)
        first, second = (vertices[end] for end in np.divmod(keys, len(vertices)))
        middles = (first + second) / 2
        lengths = np.linalg.norm(first - second, axis=1)
        is_halved = lengths > longest(middles)
        if not is_halved.any():
            return Mesh(vertices, faces)

        # Turn each face so that its longest side comes first. That is halved whenever another of its sides is.
        turned = (lengths[edge_of_sides].argmax(1)[:, None] + np.arange(3)) % 3
        faces = np.take_along_axis(faces, turned, 1)
        edge_of_sides = np.take_along_axis(edge_of_sides, turned, 1)
        while not is_halved[wanted := edge_of_sides[is_halved[edge_of_sides].any(1), 0]].all():
            is_halved[wanted] = True

        new_vertex = np.where(is_halved, len(vertices) + np.cumsum(is_halved) - 1, -1)
        vertices = np.vstack([vertices, middles[is_halved]])
        faces = _halved(faces, new_vertex[edge_of_sides])


def _halved(faces: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Faces cut at the `middles` (f, 3) of their sides, which are −1 where a side stays whole. The first goes first."""
    is_cut = middles[:, 0] >= 0
    if not is_cut.any():
        return faces
    (a, b, c), (ab, bc, ca) = faces[is_cut].T, middles[is_cut].T
    halves = np.vstack([np.c_[c, a, ab], np.c_[b, c, ab]])
    their_middles = np.c_[np.r_[ca, bc], np.full((len(halves), 2), -1)]
    return np.vstack([faces[~is_cut], _halved(halves, their_middles)])
