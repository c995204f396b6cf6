"""How measures follow a setting, and how they differ between answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from pinna.aliases import Row
from pinna.data.table import metric_units
from pinna.errors import printable
from pinna.report import plots

_COLUMNS = 4


def draw_curves(path: Path, rows: Sequence[Row], names: Sequence[str], title: str, floor: Row | None = None) -> None:
    """A panel for each measure: a curve if the rows have a `setting`, else a bar for each `answer`."""
    swept, columns = "setting" in rows[0], 3 if len(names) in (5, 6) else min(len(names), _COLUMNS)
    with rc_context({"text.parse_math": False}):
        figure = Figure((3.2 * columns + 2 * (not swept), 0.5 + 2.6 * -(-len(names) // columns)), layout="constrained")
        for number, name in enumerate(names):
            axes, values = (
                figure.add_subplot(-(-len(names) // columns), columns, number + 1),
                [r.get(name, np.nan) for r in rows],
            )
            if swept:
                axes.plot([row["setting"] for row in rows], values, "o-", markersize=4)
                axes.set(xlabel="setting", ylim=(0, 1.08 * np.nanmax(values) or 1))
            else:
                labels = [printable(str(row["answer"])) * (number % columns == 0) for row in rows]
                axes.barh(range(len(rows)), values, tick_label=labels)
                axes.set_ylim(len(rows) - 0.4, -0.6)
                if metric_units(name) == "1" and np.nanmin(values) > 0:
                    axes.set_xscale("log")
                    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:.0e}"), minor_formatter=NullFormatter())
            if floor:
                (axes.axhline if swept else axes.axvline)(float(floor[name]), color="C3", linestyle="--", linewidth=1)
            axes.set_title(plots.labelled(name))
            axes.grid(alpha=0.3)
        figure.suptitle(printable(title) + "; dashed: the same ear, remeshed" * bool(floor))
        plots.save(figure, path)
