"""A set of HRTFs as maps of level over angle and frequency, with its interaural differences."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pinna.data.directions import interaural, nearest_to_plane
from pinna.data.hrtf import Hrtf, decibels, level_difference
from pinna.errors import printable
from pinna.report import plots

RANGE_DB = 50  # of the colours
TOP_STEP_DB = 5  # their upper end is a multiple of this
LOWEST_HZ = 100
HIGHEST_HZ = 20000
STEP_HZ = 50
# In inches, each with its labels.
MAP_WIDTH = 5.5
COLOUR_BAR_WIDTH = 1
MAPS_HEIGHT = 7
CUES_HEIGHT = 3
ANGLE_LABELS = {"median": "polar angle (°): 0 ahead, 90 above", "horizontal": "azimuth (°): 0 ahead, 90 left"}

Plane = tuple[Hrtf, np.ndarray]  # the directions in it, and their ascending angles in degrees


def _planes(hrtf: Hrtf) -> dict[str, Plane]:
    lateral, polar = interaural(hrtf.positions)
    azimuth, elevation, _ = hrtf.positions.T
    signed_azimuth = (azimuth + 180) % 360 - 180
    chosen = {"median": nearest_to_plane(polar, lateral), "horizontal": nearest_to_plane(signed_azimuth, elevation)}
    return {name: (hrtf.take(directions), angles) for name, (directions, angles) in chosen.items()}


def _draw_maps(figure: Figure, panels: np.ndarray, planes: dict[str, Plane], frequencies: np.ndarray) -> None:
    """Into panels (planes, ears), with one scale of colours."""
    levels = {name: decibels(hrtf.spectra(frequencies)) for name, (hrtf, _) in planes.items()}
    top = TOP_STEP_DB * np.ceil(max(map(np.max, levels.values())) / TOP_STEP_DB)
    style = {"vmin": top - RANGE_DB, "vmax": top, "cmap": "magma", "rasterized": True}
    for row, (name, (hrtf, angles)) in zip(panels, planes.items()):
        for ear, (axes, side) in enumerate(zip(row, hrtf.sides)):
            cells = axes.pcolormesh(frequencies / 1000, angles, levels[name][:, ear], **style)
            axes.set(title=f"{side} ear, {name} plane", xlabel="frequency (kHz)", ylabel=ANGLE_LABELS[name])
    figure.colorbar(cells, ax=panels, label="level (dB)", shrink=0.7)


def _draw_cue(axes: Axes, azimuths: np.ndarray, values: np.ndarray, label: str) -> None:
    axes.plot(azimuths, values, ".-", markersize=3)
    axes.set(xlabel=ANGLE_LABELS["horizontal"], ylabel=label, xticks=range(-180, 181, 45))
    axes.grid(alpha=0.3)


def _draw_cues(panels: np.ndarray, horizontal: Plane, frequencies: np.ndarray) -> None:
    itd_axes, ild_axes = panels
    hrtf, azimuths = horizontal
    if hrtf.rate:
        _draw_cue(itd_axes, azimuths, hrtf.itd(), "ITD (µs), left leads")
    else:
        itd_axes.set_axis_off()
    _draw_cue(ild_axes, azimuths, level_difference(hrtf.spectra(frequencies)), "ILD (dB), left louder")


def draw_hrtf(hrtf: Hrtf, path: str | Path) -> None:
    """Draw each ear's level over the median and the horizontal plane, and the ITD and ILD in the latter.

    `path` ends in .png, .pdf or .svg.
    """
    planes = _planes(hrtf)
    if hrtf.rate:
        frequencies = np.arange(LOWEST_HZ, min(HIGHEST_HZ, hrtf.highest), STEP_HZ)
    else:
        frequencies = np.sort(hrtf.frequencies)
    ears = len(hrtf.sides)
    has_cues = ears == 2
    row_heights = [3, 3, 2] if has_cues else [3, 3]
    height = MAPS_HEIGHT + CUES_HEIGHT if has_cues else MAPS_HEIGHT
    with rc_context({"text.parse_math": False}):
        figure = Figure((MAP_WIDTH * ears + COLOUR_BAR_WIDTH, height), layout="constrained")
        panels = figure.subplots(len(row_heights), ears, squeeze=False, height_ratios=row_heights)
        _draw_maps(figure, panels[: len(planes)], planes, frequencies)
        if has_cues:
            _draw_cues(panels[-1], planes["horizontal"], frequencies)
        figure.suptitle(printable(hrtf.name))
        plots.save(figure, Path(path))
