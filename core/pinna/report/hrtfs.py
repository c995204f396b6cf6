"""A set of HRTFs in words and as maps."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pinna.data.directions import interaural, plane
from pinna.data.hrtf import Hrtf, decibels, level_difference
from pinna.errors import printable
from pinna.report import plots

RANGE_DB = 50
_ANGLES = {"median": "polar angle (°): 0 ahead, 90 above", "horizontal": "azimuth (°): 0 ahead, 90 left"}


def _cue(axes: Axes, angles: np.ndarray, values: np.ndarray | None, label: str) -> None:
    if values is None:
        axes.set_axis_off()
        return
    axes.plot(angles, values, ".-", markersize=3)
    axes.set(xlabel=_ANGLES["horizontal"], ylabel=label, xticks=range(-180, 181, 45))
    axes.grid(alpha=0.3)


def draw_hrtf(hrtf: Hrtf, path: Path) -> None:
    """Each ear's level over the median and the horizontal plane, and the ITD and ILD in the latter."""
    lateral, polar = interaural(hrtf.positions)
    planes = {
        "median": plane(polar, lateral),
        "horizontal": plane((hrtf.positions[:, 0] + 180) % 360 - 180, hrtf.positions[:, 1]),
    }
    frequencies = np.arange(100, min(20000, hrtf.highest), 50) if hrtf.rate else np.sort(hrtf.frequencies)
    levels = {name: decibels(hrtf.take(rows).spectra(frequencies)) for name, (rows, _) in planes.items()}
    top, both = 5 * np.ceil(max(map(np.max, levels.values())) / 5), len(hrtf.sides) == 2
    with rc_context({"text.parse_math": False}):
        figure = Figure((5.5 * len(hrtf.sides) + 1, 7 + 3 * both), layout="constrained")
        panels = figure.subplots(2 + both, len(hrtf.sides), squeeze=False, height_ratios=[3, 3, 2][: 2 + both])
        for row, (name, (_, angles)) in zip(panels, planes.items()):
            for axes, side, level in zip(row, hrtf.sides, levels[name].swapaxes(0, 1)):
                cells = axes.pcolormesh(
                    frequencies / 1000, angles, level, vmin=top - RANGE_DB, vmax=top, cmap="magma", rasterized=True
                )
                axes.set(title=f"{side} ear, {name} plane", xlabel="frequency (kHz)", ylabel=_ANGLES[name])
        figure.colorbar(cells, ax=panels[:2], label="level (dB)", shrink=0.7)
        if both:
            ring, angles = hrtf.take(planes["horizontal"][0]), planes["horizontal"][1]
            _cue(panels[2, 0], angles, ring.itd() if ring.rate else None, "ITD (µs), left leads")
            _cue(panels[2, 1], angles, level_difference(ring.spectra(frequencies)), "ILD (dB), left louder")
        figure.suptitle(printable(hrtf.name))
        plots.save(figure, path)
