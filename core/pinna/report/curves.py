"""How measures follow a setting, and how they differ between answers."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from pinna.aliases import Row
from pinna.data.table import metric_units
from pinna.errors import printable
from pinna.report import plots
from pinna.report.skin_maps import skin_figure

if TYPE_CHECKING:
    from pinna.sound.sensitivity import Sensitivity

MOST_COLUMNS = 4
# In inches.
PANEL_WIDTH = 3.2
PANEL_HEIGHT = 2.6
LABELS_WIDTH = 2  # for the answers' names, left of the first column
TITLE_HEIGHT = 0.5
FLOOR_STYLE: dict[str, Any] = {"color": "C3", "linestyle": "--", "linewidth": 1}


def _draw_curve(axes: Axes, rows: Sequence[Row], measure: str, floor: Row | None) -> None:
    values = [row[measure] for row in rows]
    axes.plot([row["setting"] for row in rows], values, "o-", markersize=4)
    top = 1.08 * np.nanmax(values)
    axes.set(xlabel="setting", ylim=(0, top or 1))
    if floor:
        axes.axhline(floor[measure], **FLOOR_STYLE)


def _draw_bars(axes: Axes, rows: Sequence[Row], measure: str, floor: Row | None, labelled: bool) -> None:
    """Measures without a unit span several decades, so they get a logarithmic axis."""
    values = [row[measure] for row in rows]
    labels = [printable(row["answer"]) if labelled else "" for row in rows]
    axes.barh(range(len(rows)), values, tick_label=labels)
    axes.set_ylim(len(rows) - 0.4, -0.6)  # the first on top
    if metric_units(measure) == "1" and np.nanmin(values) > 0:
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=StrMethodFormatter("{x:.0e}"), minor_formatter=NullFormatter())
    if floor:
        axes.axvline(floor[measure], **FLOOR_STYLE)


def _grid(panels: int) -> tuple[int, int]:
    """Rows and columns. Five or six panels fill two rows of three better than rows of four."""
    columns = 3 if panels in (5, 6) else min(panels, MOST_COLUMNS)
    return math.ceil(panels / columns), columns


def plot_sensitivity(path: str | Path, result: Sensitivity) -> None:
    """Draw a panel for each measure: a curve over the settings or, for predictions, a bar for each answer.

    For a band, it draws the ear from three sides, coloured by how much a millimetre matters.

    - `path`: ends in .png, .pdf or .svg.
    - `result`: what `sensitivity()` gave.
    """
    if result.skin:
        plots.save(skin_figure(result.skin, result.title), Path(path))
        return
    table = result.distances if result.means is None else result.means
    rows = list(table.each_row())
    title = printable(result.title)
    floor = None
    if "answer" in table.columns:
        floor = rows.pop(0)
        title += "; dashed: the same ear, remeshed"
    is_swept = "setting" in table.columns
    if is_swept:
        rows = [row for row in rows if not math.isnan(row["setting"])]

    grid_rows, grid_columns = _grid(len(result.measures))
    width = PANEL_WIDTH * grid_columns + (0 if is_swept else LABELS_WIDTH)
    with rc_context({"text.parse_math": False}):
        figure = Figure((width, TITLE_HEIGHT + PANEL_HEIGHT * grid_rows), layout="constrained")
        for number, measure in enumerate(result.measures):
            axes = figure.add_subplot(grid_rows, grid_columns, number + 1)
            if is_swept:
                _draw_curve(axes, rows, measure, floor)
            else:
                _draw_bars(axes, rows, measure, floor, labelled=number % grid_columns == 0)
            axes.set_title(plots.labelled(measure))
            axes.grid(alpha=0.3)
        figure.suptitle(title)
        plots.save(figure, Path(path))
