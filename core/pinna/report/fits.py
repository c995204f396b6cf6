"""A picture of how fits lie on their scan."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from trimesh import Trimesh
from trimesh.intersections import mesh_plane

from pinna.errors import PinnaError
from pinna.fitting.fitted import Fit
from pinna.geometry.mesh import Mesh
from pinna.report.painting import paint
from pinna.report.plots import save
from pinna.rig.interface import Rig, matching_rig

WIDTH_INCHES = 15
ROW_INCHES = 5.2
MOST_ERROR_MM = 1.0  # the end of the colour scale
SIDE_AZIMUTH = 90
BACK_AZIMUTH = 165
SLICE_HEIGHTS_MM = 22, 10, -2, -14  # above the canal
SLICE_HALF_THICKNESS_MM = 0.4  # about one layer of the scan's points
SLICE_SPREAD = 2.2  # slices are drawn so many times further apart than they lie, so that they do not overlap


def _on_page(points: np.ndarray, height: float) -> np.ndarray:
    """Where points (..., 3) of the slice at this height are drawn (..., 2): the front to the left, and outward up."""
    return np.stack([-points[..., 0], points[..., 1] + SLICE_SPREAD * height], -1)


def _draw_slices(axes: Axes, mesh: Mesh, scan_points: np.ndarray) -> None:
    surface = Trimesh(mesh.vertices, mesh.faces, process=False)
    for height in SLICE_HEIGHTS_MM:
        in_slice = scan_points[np.abs(scan_points[:, 2] - height) < SLICE_HALF_THICKNESS_MM]
        axes.plot(*_on_page(in_slice, height).T, ".", color="darkorange", markersize=3)
        segments = _on_page(mesh_plane(surface, [0, 0, 1], [0, 0, height]), height)
        axes.add_collection(LineCollection(list(segments), colors="black", linewidths=0.8, zorder=3))


def _draw_ear(figure: Figure, row: Sequence[Axes], ear: Fit, rig: Rig) -> None:
    regions, side, back, slices = row
    mesh = Mesh(ear.vertices(rig), rig.faces)
    palette = colormaps["tab20"]
    paint(regions, mesh, palette(rig.regions[rig.faces[:, 0]] % palette.N), SIDE_AZIMUTH)

    error_scale = colormaps["viridis"].with_extremes(bad="lightgrey")
    error_colours = error_scale(ear.distances[rig.faces].mean(1) / MOST_ERROR_MM)
    paint(side, mesh, error_colours, SIDE_AZIMUTH)
    paint(back, mesh, error_colours, BACK_AZIMUTH)
    _draw_slices(slices, mesh, ear.seen)

    regions.set_title(f"{ear.side} ear: regions")
    side.set_title(f"error, {ear.residual:.2f} mm RMS")
    back.set_title("from behind; grey is not covered")
    slices.set_title("slices: scan (orange) and fit")
    for axes in row:
        axes.autoscale()
        axes.set_aspect("equal")
        axes.axis("off")
    figure.colorbar(ScalarMappable(Normalize(0, MOST_ERROR_MM), error_scale), ax=back, label="mm", shrink=0.6)


def plot_fits(path: str | Path, fits: Sequence[Fit], rig: Rig | None = None) -> None:
    """Draw each fitted ear, as a left one: its regions, its error from two sides, and slices through it and the scan.

    - `path`: the file to write, whose name ends in .png, .pdf or .svg.
    - `fits`: what `fit` gave, or the `ears` of a `FitResult`.
    - `rig`: the one that was fitted, if it is a user's own.
    """
    if not fits:
        raise PinnaError("there are no fitted ears to draw; give those that `fit()` found")
    figure = Figure((WIDTH_INCHES, ROW_INCHES * len(fits)), layout="constrained")
    for ear, row in zip(fits, figure.subplots(len(fits), 4, squeeze=False)):
        _draw_ear(figure, row, ear, matching_rig(ear.rig, "the fit", rig))
    save(figure, Path(path))
