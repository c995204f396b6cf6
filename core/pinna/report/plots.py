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
from pinna.files.meshes import format_of
from pinna.metrics.statistics import Group

FORMATS = ("png", "pdf", "svg")


def labelled(metric: str) -> str:
    return metric if (unit := metric_units(metric)) == "1" else f"{metric} ({unit})"


def _boxes(axes: Axes, groups: Sequence[Group], metric: str) -> None:
    groups = [group for group in groups if metric in group.figures]
    values = [group.values(metric) for group in groups]
    names = [" · ".join(map(str, group.labels.values())) for group in groups]
    axes.boxplot(values, tick_labels=names, orientation="horizontal", widths=0.6, flierprops={"markersize": 3})
    axes.invert_yaxis()
    axes.set_xlabel(labelled(metric))
    axes.set_xlim(left=min(0, *map(np.min, values)))
    axes.grid(axis="x", alpha=0.3)


def _curves(axes: Axes, networks: Sequence[StoredNetwork]) -> None:
    for index, network in enumerate(networks):
        losses, name, colour = network.losses, network.name, f"C{index}"
        epochs, best = np.arange(len(losses)) + 1, losses[:, 1].argmin()
        axes.plot(epochs, losses[:, 0], "--", color=colour, label=f"{name}, training")
        axes.plot(epochs, losses[:, 1], "o-", color=colour, markevery=[best], label=f"{name}, validation (best marked)")
    axes.set(xlabel="epoch", ylabel="loss", yscale="log")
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
    heights = [0.8 + 0.35 * min(len(groups), 80)] * len(metrics) + [4.0] * bool(networks)
    with rc_context({"text.parse_math": False, "axes.formatter.min_exponent": 6}):
        figure = Figure((8, sum(heights)), layout="constrained")
        panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        for axes, metric in zip(panels, metrics):
            _boxes(axes, groups, metric)
        if networks:
            _curves(panels[-1], networks)
            for set_formatter in (panels[-1].yaxis.set_major_formatter, panels[-1].yaxis.set_minor_formatter):
                set_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "125" else "")
        save(figure, path)
