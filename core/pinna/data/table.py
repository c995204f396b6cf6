"""Tables of figures, and the units of their columns."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from pinna.aliases import Row
from pinna.data.record import Record
from pinna.errors import PinnaError

METRIC_UNIT = "that of the row's metric"
_ROWS_AT_ONCE = 4096  # as Python objects, which take ten times the memory of arrays

_DISTANCES = "hausdorff", "mean", "median", "rms", "chamfer", "a_to_b", "b_to_a"
_METRICS_BY_UNIT = {
    "mm": (
        *(answer + name for answer in ("", "template_", "unrefined_") for name in _DISTANCES),
        *(f"d{number}" for number in range(1, 9)),
        "residual",
        "forward",
        "outward",
        "upward",
    ),
    "degree": ("rotation", "flare", "polar_error", "own_polar_error"),
    "µs": ("itd",),
    "dB": ("ild", "lsd", "lsd_own_side", "dtf", "dtf_low", "dtf_high", "level", "change"),
    "%": ("quadrant_errors", "own_quadrant_errors", "consistency"),
    "grey levels of 255": ("grey_residual",),
}
_UNITS = {
    metric + ear: unit
    for unit, metrics in _METRICS_BY_UNIT.items()
    for metric in metrics
    for ear in ("", "_left", "_right")
}
_STATISTICS = "mean", "sd", "min", "q1", "median", "q3", "max", "difference"  # of the metric that their row names


def metric_units(name: str) -> str:
    """Of a column of numbers. "1" is that of ratios, and of columns that pinna does not know."""
    return _UNITS.get(name, "1")


def _blank(texts: bool) -> str | float:
    return "" if texts else math.nan


def _column(rows: list[Mapping[str, Any]], name: str) -> np.ndarray:
    cells = [row.get(name) for row in rows]
    blank = _blank(any(isinstance(cell, str) for cell in cells))
    return np.array([blank if cell is None else cell for cell in cells])


def _joined_column(parts: list[dict[str, np.ndarray]], sizes: list[int], name: str) -> np.ndarray:
    blank = _blank(any(part[name].dtype.kind == "U" for part in parts if name in part))
    return np.concatenate([part.get(name, np.full(size, blank)) for part, size in zip(parts, sizes)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(Record):
    """Columns of numbers and of text. A blank cell is NaN or empty text, and `id` is blank if the rows have none."""

    kind = "table"
    contents = "a table of scores"
    maker = "score"

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """Each column (n,) by its name, `id` first."""
        return {"id": self.id, **self.other_rows}

    def _other_unit(self, name: str) -> str:
        if name not in _STATISTICS or "metric" not in self.other_rows:
            return metric_units(name)
        units = {metric_units(str(metric)) for metric in set(self.other_rows["metric"]) if metric}
        return units.pop() if len(units) == 1 else METRIC_UNIT

    def each_row(self) -> Iterator[Row]:
        """Its rows as dictionaries, as pandas takes them."""
        for part in self.parts(_ROWS_AT_ONCE):
            columns = part.columns
            for cells in zip(*(values.tolist() for values in columns.values())):
                yield dict(zip(columns, cells))

    @classmethod
    def of_columns(cls, columns: Mapping[str, np.ndarray], source: str = "the input") -> Table:
        """From arrays (n,) by their names."""
        others = dict(columns)
        count = len(next(iter(others.values()), ()))
        ids = others.pop("id", np.full(count, ""))
        if not count or any(
            values.shape != (count,) or values.dtype.kind not in "fiubU" for values in columns.values()
        ):
            raise PinnaError(f"{source} is not rows of numbers and text under the same keys; give pinna's own tables")
        return cls(id=ids.astype(str), other_rows=others, source=source)

    @classmethod
    def of(cls, rows: Iterable[Mapping[str, Any]], source: str = "the input") -> Table:
        """From dictionaries. Where one lacks a column, its cell is blank."""
        parts: list[dict[str, np.ndarray]] = []
        sizes = []
        rows = iter(rows)
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            parts.append({name: _column(some, name) for name in dict.fromkeys(name for row in some for name in row)})
            sizes.append(len(some))
        names = dict.fromkeys(name for part in parts for name in part)
        return cls.of_columns({name: _joined_column(parts, sizes, name) for name in names}, source)
