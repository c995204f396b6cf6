"""A picture of how fits lie on their scan."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from trimesh import Trimesh
from trimesh.intersections import mesh_plane

from pinna.fitting.scans import Fit
from pinna.report.plots import save
from pinna.rig.interface import Rig

TOP_MM = 1.0
SLICES_MM = (22, 10, -2, -14)


def _painted(axes: Axes, mesh: Trimesh, colours: np.ndarray, azimuth: float) -> None:
    """Faces from back to front, seen level from an azimuth."""
    eye = np.array([np.cos(np.radians(azimuth)), np.sin(np.radians(azimuth)), 0])
    order, light = np.argsort(mesh.triangles_center @ eye), 0.35 + 0.65 * np.abs(mesh.face_normals @ eye)
    flat = mesh.triangles[order] @ np.array([[-eye[1], eye[0], 0], [0, 0, 1]]).T
    axes.add_collection(PolyCollection(list(flat), facecolors=(colours * light[:, None])[order], antialiased=False))


def draw(path: Path, fits: Sequence[Fit], rig: Rig) -> None:
    """For each ear, as a left one: its regions, its error from two sides, and slices through it and the scan."""
    figure = Figure((15, 5.2 * len(fits)), layout="constrained")
    scale = colormaps["viridis"].with_extremes(bad="lightgrey")
    for fit, (regions, side, back, slices) in zip(fits, figure.subplots(len(fits), 4, squeeze=False)):
        mesh = Trimesh(fit.vertices(rig), rig.faces, process=False)
        _painted(regions, mesh, colormaps["tab20"](rig.regions[rig.faces[:, 0]] % 20)[:, :3], 90)
        for axes, azimuth in ((side, 90), (back, 165)):
            _painted(axes, mesh, scale(fit.distances[rig.faces].mean(1) / TOP_MM)[:, :3], azimuth)
        for height in SLICES_MM:
            lift, near = np.array([0, 2.2 * height]), np.abs(fit.seen[:, 2] - height) < 0.4
            slices.plot(*(fit.seen[near, :2] * [-1, 1] + lift).T, ".", color="darkorange", markersize=3)
            cut = mesh_plane(mesh, [0, 0, 1], [0, 0, height])[..., :2] * [-1, 1] + lift
            slices.add_collection(LineCollection(list(cut), colors="black", linewidths=0.8, zorder=3))
        titles = (
            f"{fit.side} ear: regions",
            f"error, {fit.residual:.2f} mm RMS",
            "from behind; grey is not covered",
            "slices: scan (orange) and fit",
        )
        for axes, title in zip((regions, side, back, slices), titles):
            axes.autoscale()
            axes.set(aspect="equal", title=title)
            axes.axis("off")
        figure.colorbar(PolyCollection([], cmap=scale, norm=Normalize(0, TOP_MM)), ax=back, label="mm", shrink=0.6)
    save(figure, path)
