"""A scan as clean points: all of it roughly, or the part around one ear evenly and with outward normals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from pinna.geometry.mesh import Mesh
from pinna.kernels import kernel
from pinna.rig.bones import swing

OVERVIEW_POINTS = 300_000
SPACING_MM = 0.7
REACH_MM = 56.0  # from an ear's middle to beyond its skirt
OUTWARD = np.array([0.0, 1.0, 0.0])


@dataclass(frozen=True)
class Cloud:
    """Points (n, 3) with unit normals; `inner` is false along holes and cuts; `noise` is their scatter in mm."""

    points: np.ndarray
    normals: np.ndarray
    inner: np.ndarray
    spacing: float
    noise: float

    def without_canal(self, canal: np.ndarray, depth: float) -> "Cloud":
        """Less what lies so many mm under the canal's entrance: open walls would pull the blocked canal inward."""
        x, y, z = (self.points - canal).T
        return self[(np.hypot(x, z) > 7) | (y > -depth)]

    def __getitem__(self, kept: np.ndarray) -> "Cloud":
        return Cloud(self.points[kept], self.normals[kept], self.inner[kept], self.spacing, self.noise)


def directions(count: int, lowest: float = -1.0) -> np.ndarray:
    """Unit vectors spread evenly over the cap where y > lowest."""
    y = 1 - (1 - lowest) * (np.arange(count) + 0.5) / count
    turn = np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - y * y) * np.cos(turn), y, np.sqrt(1 - y * y) * np.sin(turn)])


@kernel(fastmath=True)
def heights(points: np.ndarray, frame: np.ndarray, pixel: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The greatest y in each cell (size, size) of x and z, along the columns of `frame`, and each point's cell."""
    top, cells = np.full(size * size, -np.inf), np.empty(len(points), np.int64)
    for n in range(len(points)):
        p = points[n]
        x = p[0] * frame[0, 0] + p[1] * frame[1, 0] + p[2] * frame[2, 0]
        y = p[0] * frame[0, 1] + p[1] * frame[1, 1] + p[2] * frame[2, 1]
        z = p[0] * frame[0, 2] + p[1] * frame[1, 2] + p[2] * frame[2, 2]
        row, column = min(max(int(x / pixel + size / 2), 0), size - 1), min(max(int(z / pixel + size / 2), 0), size - 1)
        cells[n] = row * size + column
        top[cells[n]] = max(top[cells[n]], y)
    return top.reshape(size, size), cells


def thin(points: np.ndarray, spacing: float, *values: np.ndarray | None) -> list[Any]:
    """The mean of the points, and of their values, in each cube."""
    cubes = np.floor((points - points.min(0)) / spacing).astype(np.int64)
    index = np.unique(cubes @ (1 << np.array([0, 20, 40])), return_inverse=True)[1]
    counts = np.bincount(index)
    return [
        a if a is None else np.column_stack([np.bincount(index, c) / counts for c in a.T]) for a in (points, *values)
    ]


def _dense(points: np.ndarray) -> np.ndarray:
    """Without the stray points that lie far from all others."""
    gap = cKDTree(points, balanced_tree=False).query(points, [min(9, len(points))], workers=-1)[0][:, 0]
    return points[gap <= 2.5 * np.percentile(gap, 70)]


def _without_spikes(mesh: Mesh) -> np.ndarray:
    """The faces whose corners all lie about as near to their neighbours as those do to theirs."""
    a, b = mesh.faces.ravel(), np.roll(mesh.faces, 1, 1).ravel()
    length = np.linalg.norm(mesh.vertices[a] - mesh.vertices[b], axis=1)
    shortest = np.full(len(mesh.vertices), np.inf)
    np.minimum.at(shortest, a, length)
    np.minimum.at(shortest, b, length)
    opposite = np.bincount(a, np.log(np.roll(length.reshape(-1, 3), -2, 1).ravel() + 1e-30), len(shortest))
    spike = np.log(shortest + 1e-30) > opposite / np.maximum(np.bincount(a, minlength=len(shortest)), 1) + np.log(2.5)
    return mesh.faces[~spike[mesh.faces].any(1)]


def _sample(corners: np.ndarray, count: int | None = None, density: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Points spread by area over triangles (f, 3, 3), with their faces' normals."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    doubled = np.linalg.norm(normals, axis=1)
    count = count or int(min(doubled.sum() / 2 * density, 2e6)) + 1
    faces = np.searchsorted(doubled.cumsum(), (np.arange(count) + 0.5) / count * doubled.sum()).clip(
        max=len(corners) - 1
    )
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], count)
    return np.einsum("nk,nkj->nj", shares, corners[faces]), normals[faces] / (doubled[faces, None] + 1e-300)


def _facing(points: np.ndarray, normals: np.ndarray, spacing: float) -> np.ndarray:
    """For each point, how much its normal faces the eyes around +y that can see it: below 0 if it points inward."""
    pixel, votes = max(1.6 * spacing, 1.0), np.zeros(len(points))
    for eye in directions(48, 0.17):
        top, cells = heights(points, swing(OUTWARD, eye), pixel, int(4 * REACH_MM / pixel))
        votes += (points @ eye > top.ravel()[cells] - pixel) * (normals @ eye)
    return votes


class Scan:
    """A mesh or point cloud in its own unit. `points` covers it evenly, less outliers, and `extent` is its size."""

    def __init__(self, mesh: Mesh) -> None:
        self._vertices, self._faces = mesh.vertices, _without_spikes(mesh) if len(mesh.faces) else mesh.faces
        if len(self._faces):
            self.points = _sample(mesh.vertices[self._faces], OVERVIEW_POINTS)[0]
        else:
            some = np.random.default_rng(0).permutation(len(mesh.vertices))[:OVERVIEW_POINTS]
            self.points = _dense(mesh.vertices[some])
        self.centre = self.points.mean(0)
        self.extent = 2 * float(np.percentile(np.linalg.norm(self.points - self.centre, axis=1), 99.5))

    def around(self, to_ear: np.ndarray, middle: np.ndarray) -> Cloud | None:
        """The part near `middle`, in the frame and mm that `to_ear` (4, 4) leads to. None if there is next to none."""
        vertices, normals = self._vertices @ to_ear[:3, :3].T + to_ear[:3, 3], None
        distance = np.linalg.norm(vertices - middle, axis=1)
        if len(self._faces):
            span = np.linalg.norm(vertices[self._faces[:, 0]] - vertices[self._faces[:, 1]], axis=1)
            corners = vertices[self._faces[distance[self._faces].min(1) < REACH_MM + span]]
            if not len(corners):
                return None
            points, normals = _sample(corners, density=4 / SPACING_MM**2)
            near = np.linalg.norm(points - middle, axis=1) < REACH_MM
            points, normals = points[near], normals[near]
        else:
            points = vertices[distance < REACH_MM]
        if len(points) < 200:
            return None
        return cloud_of(_dense(points) if normals is None else points, normals)


def cloud_of(points: np.ndarray, given: np.ndarray | None = None, eyes: np.ndarray | None = None) -> Cloud:
    """An even cloud from points near the template, in mm.

    Normals are those `given` by a mesh, if its faces agree on a side. Otherwise they are those of planes through
    each point's neighbours, turned towards the `eyes` that saw it or towards the open air.
    """
    points, given, eyes = thin(points, SPACING_MM, given, eyes)
    gap, near = cKDTree(points, balanced_tree=False).query(points, min(20, len(points)), workers=-1)
    spacing = float(np.median(gap[:, -1]) * (np.pi / 20) ** 0.5)
    share = np.exp(-0.5 * (gap / max(0.8 * spacing, 0.9)) ** 2)
    share /= share.sum(1, keepdims=True)
    offsets = points[near] - points[:, None]
    middle = np.einsum("nk,nkj->nj", share, offsets)
    offsets -= middle[:, None]
    spread, axes = np.linalg.eigh((offsets * share[..., None]).swapaxes(1, 2) @ offsets)
    normals, noise = axes[..., 0], float(np.percentile(spread[:, 0], 25).clip(0) ** 0.5)
    votes = _facing(points, normals, spacing) if eyes is None else np.sum(normals * eyes, 1)
    agreement = 0.0 if given is None else np.sum(votes * np.sign(np.sum(normals * given, 1))) / np.abs(votes).sum()
    if given is not None and abs(agreement) > 0.4:
        normals = np.sign(agreement) * (np.einsum("nk,nkj->nj", share, given[near]) if noise > 0.05 else given)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    else:
        alike = share * np.einsum("nj,nkj->nk", normals, normals[near]) ** 3
        for _ in range(25):  # hidden points take their side from their neighbours
            votes = np.tanh(3 * np.sum(alike * votes[near], 1))
        normals = normals * np.where(votes < 0, -1, 1)[:, None]
    across = np.sum(middle * normals, 1)
    inner = np.linalg.norm(middle - across[:, None] * normals, axis=1) < 0.55 * max(spacing, SPACING_MM)
    kept = np.abs(across) < max(3 * noise, 0.7 * spacing)
    return Cloud(points, normals, inner, spacing, noise)[kept]
