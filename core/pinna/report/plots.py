"""Box plots and loss curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pinna.data.network import StoredNetwork
from pinna.data.table import metric_units
from pinna.errors import PinnaError
from pinna.files.atomic import new_file
from pinna.files.names import format_of
from pinna.metrics.groups import Group

FORMATS = ("png", "pdf", "svg")

# In inches.
_WIDTH = 8
_AXIS_HEIGHT = 0.8
_BOX_HEIGHT = 0.35
_CURVES_HEIGHT = 4.0
_MOST_BOXES = 80  # more than these share the height


def labelled(metric: str) -> str:
    unit = metric_units(metric)
    return metric if unit == "1" else f"{metric} ({unit})"


def _boxes(axes: Axes, groups: Sequence[Group], metric: str) -> None:
    groups = [group for group in groups if metric in group.figures]
    values = [group.values(metric) for group in groups]
    names = [" · ".join(map(str, group.labels.values())) for group in groups]
    axes.boxplot(values, tick_labels=names, orientation="horizontal", widths=0.6, flierprops={"markersize": 3})
    axes.invert_yaxis()
    axes.set_xlabel(labelled(metric))
    axes.set_xlim(left=min(0, *map(np.min, values)))
    axes.grid(axis="x", alpha=0.3)


def _round_tick(value: float, _: object) -> str:
    """A logarithmic axis is labelled at 1, 2 and 5 of each decade."""
    return f"{value:g}" if f"{value:e}"[0] in "125" else ""


def _curves(axes: Axes, networks: Sequence[StoredNetwork]) -> None:
    for index, network in enumerate(networks):
        training, validation = network.losses.T
        epochs = np.arange(len(validation)) + 1
        colour = f"C{index}"
        axes.plot(epochs, training, "--", color=colour, label=f"{network.name}, training")
        label = f"{network.name}, validation (best marked)"
        axes.plot(epochs, validation, "o-", color=colour, markevery=[validation.argmin()], label=label)
    axes.set(xlabel="epoch", ylabel="loss", yscale="log")
    axes.yaxis.set_major_formatter(_round_tick)
    axes.yaxis.set_minor_formatter(_round_tick)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3, which="both")
    axes.legend()


def checked_format(path: Path) -> str:
    if (form := format_of(path)) not in FORMATS:
        raise PinnaError(f"cannot plot into {path.name}; end the name in one of {', '.join(FORMATS)}")
    return form


def save(figure: Figure, path: Path) -> None:
    with new_file(path) as part:
        figure.savefig(part, format=checked_format(path), dpi=110)


def plot(path: Path, groups: Sequence[Group], networks: Sequence[StoredNetwork] = ()) -> None:
    """A box plot for each metric of the groups, above the networks' loss curves."""
    metrics = list(dict.fromkeys(metric for group in groups for metric in group.figures))
    heights = [_AXIS_HEIGHT + _BOX_HEIGHT * min(len(groups), _MOST_BOXES) for _ in metrics]
    if networks:
        heights.append(_CURVES_HEIGHT)
    with rc_context({"text.parse_math": False, "axes.formatter.min_exponent": 6}):
        figure = Figure((_WIDTH, sum(heights)), layout="constrained")
        panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        for axes, metric in zip(panels, metrics):
            _boxes(axes, groups, metric)
        if networks:
            _curves(panels[-1], networks)
        save(figure, path)
