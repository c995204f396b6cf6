"""Sorts the rows of tables into the groups that statistics compare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pinna.aliases import Note, Row
from pinna.data.table import Table
from pinna.errors import PinnaError, warn
from pinna.metrics.distances import STUDY

TEMPLATE = "template"
LABELS = "id", "versus", "network", "region", "band"
Figures = dict[str, np.ndarray]  # (n,) for each metric


@dataclass(frozen=True)
class Group:
    """One method's figures for some ears. `refines` names the group whose answers this one improved.

    A figure is NaN where its cell is blank, and an id is empty where the table has none.
    """

    name: str
    region: str
    ids: np.ndarray
    figures: Figures
    refines: str = ""

    @property
    def labels(self) -> Row:
        return {"group": self.name, "region": self.region} if self.region else {"group": self.name}

    def values(self, metric: str) -> np.ndarray:
        """Without the blanks."""
        return self.figures[metric][~np.isnan(self.figures[metric])]


def _metrics(table: Table, chosen: Sequence[str]) -> Sequence[str]:
    """The chosen ones, or else the study's three, or else all columns of numbers."""
    numeric = [name for name, values in table.columns.items() if values.dtype.kind in "fiu" and name not in LABELS]
    for metric in chosen:
        if metric not in numeric:
            raise PinnaError(f"{table.source} has no numbers under {metric!r}; choose from {', '.join(numeric)}")
    if not numeric:
        raise PinnaError(f"{table.source} has no column of numbers; give the output of `score()`")
    if chosen:
        return chosen
    return STUDY if set(STUDY) <= set(numeric) else numeric


def _parts(table: Table) -> Iterator[tuple[str, str, Table]]:
    """The rows of each network and region, or band. The file's name stands in for a network's."""
    columns = table.columns
    blank = np.full(len(table), "")
    networks = columns.get("network", blank)
    regions = columns.get("region", columns.get("band", blank))
    for network, region in dict.fromkeys(zip(networks.tolist(), regions.tolist())):
        yield network or Path(table.source).stem, region, table.take((networks == network) & (regions == region))


def _figures(part: Table, region: str, prefix: str, metrics: Sequence[str], note: Note) -> Figures:
    """The columns whose names are a prefix and a metric, unless they are all blank."""
    figures = {}
    for metric in _metrics(part, metrics):
        if (values := part.columns.get(prefix + metric)) is None:
            continue
        if np.isinf(values).any():
            raise PinnaError(f"{prefix}{metric} in {part.source} has an infinite value; blank or remove it")
        blanks = np.count_nonzero(np.isnan(values))
        if blanks < len(values):
            figures[metric] = values
        elif region:  # not every measure exists for every band
            continue
        if blanks:
            place = f"{part.source} ({region})" if region else part.source
            note(f"{prefix}{metric} is blank in {blanks:,} of {len(values):,} rows of {place}; left those out")
    return figures


def _are_the_same(a: Figures, b: Figures) -> bool:
    """In any order of the ears."""
    if a.keys() != b.keys() or any(len(a[metric]) != len(b[metric]) for metric in a):
        return False
    return all(np.allclose(np.sort(a[metric]), np.sort(b[metric]), equal_nan=True) for metric in a)


def _unique(name: str, source: str, taken: set[str]) -> str:
    if name in taken:
        name = f"{name} ({source})"
    while name in taken:
        name += "'"
    return name


def groups(tables: Sequence[Table], metrics: Sequence[str] = (), note: Note = warn) -> list[Group]:
    """A group for each network or table, for each refined answer, and for the template on each set of ears."""
    found: list[Group] = []

    def add(name: str, region: str, part: Table, prefix: str, refines: str = "") -> str:
        """Returns the name that the group has got."""
        figures = _figures(part, region, prefix, metrics, note)
        peers = [group for group in found if group.region == region]
        is_repeated = name == TEMPLATE and any(_are_the_same(group.figures, figures) for group in peers)
        if figures and not is_repeated:
            name = _unique(name, part.source, {group.name for group in peers})
            found.append(Group(name, region, part.id, figures, refines))
        return name

    for table in tables:
        for network, region, part in _parts(table):
            add(TEMPLATE, region, part, "template_")
            if "unrefined_hausdorff" in part.columns:
                unrefined = add(network, region, part, "unrefined_")
                add(f"{network} refined", region, part, "", refines=unrefined)
            else:
                add(network, region, part, "")
    if tables and not found:
        raise PinnaError(f"{tables[0].source} has only blank cells where its numbers should be; give a filled table")
    return found
