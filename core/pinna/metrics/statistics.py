"""Summaries of tables, and the tests between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.special import stdtr

from pinna.aliases import Note, Row
from pinna.data.network import StoredNetwork
from pinna.data.table import Table
from pinna.errors import PinnaError, warn
from pinna.metrics.distances import STUDY

TEMPLATE = "template"
LABELS = ("id", "versus", "network", "region", "band")


@dataclass(frozen=True)
class Group:
    """One method's figures for some ears. `refines` names the group whose answers this one improved.

    A figure is NaN where its cell is blank, and an id is empty where the table has none.
    """

    name: str
    region: str
    ids: np.ndarray
    figures: dict[str, np.ndarray]
    refines: str = ""

    @property
    def labels(self) -> Row:
        return {"group": self.name, **({"region": self.region} if self.region else {})}

    def values(self, metric: str) -> np.ndarray:
        """Without the blanks."""
        return self.figures[metric][~np.isnan(self.figures[metric])]


def _metrics(table: Table, chosen: Sequence[str]) -> Sequence[str]:
    numeric = [name for name, values in table.columns.items() if values.dtype.kind in "fiu" and name not in LABELS]
    for metric in chosen:
        if metric not in numeric:
            raise PinnaError(f"{table.source} has no numbers under {metric!r}; choose from {', '.join(numeric)}")
    if not numeric:
        raise PinnaError(f"{table.source} has no column of numbers; give the output of `score()`")
    return chosen or (STUDY if set(STUDY) <= set(numeric) else numeric)


def _parts(table: Table) -> Iterator[tuple[str, str, Table]]:
    """The rows of each network and region, or band."""
    networks = table.columns.get("network", np.full(len(table), Path(table.source).stem))
    regions = table.columns.get("region", table.columns.get("band", np.full(len(table), "")))
    for network, region in dict.fromkeys(zip(networks.tolist(), regions.tolist())):
        yield network or Path(table.source).stem, region, table.take((networks == network) & (regions == region))


def groups(tables: Sequence[Table], metrics: Sequence[str] = (), note: Note = warn) -> list[Group]:
    """A group for each network or table, for each refined answer, and for the template on each set of ears."""
    found: list[Group] = []

    def add(name: str, region: str, part: Table, prefix: str, refines: str = "") -> str:
        figures = {m: part.columns[prefix + m] for m in _metrics(part, metrics) if prefix + m in part.columns}
        for metric, values in list(figures.items()):
            if np.isinf(values).any():
                raise PinnaError(f"{prefix}{metric} in {part.source} has an infinite value; blank or remove it")
            blanks = np.count_nonzero(np.isnan(values))
            if blanks == len(values):
                del figures[metric]
            if blanks and not (region and blanks == len(values)):  # not every measure exists for every band
                place = f"{part.source} ({region})" if region else part.source
                note(f"{prefix}{metric} is blank in {blanks:,} of {len(values):,} rows of {place}; left those out")
        peers = [group for group in found if group.region == region]
        if not figures or (name == TEMPLATE and any(_same(group.figures, figures) for group in peers)):
            return name
        if any(group.name == name for group in peers):
            name = f"{name} ({part.source})"
        while any(group.name == name for group in peers):
            name += "'"
        found.append(Group(name, region, part.id, figures, refines))
        return name

    for table in tables:
        for network, region, part in _parts(table):
            add(TEMPLATE, region, part, "template_")
            if "unrefined_hausdorff" in part.columns:
                add(f"{network} refined", region, part, "", add(network, region, part, "unrefined_"))
            else:
                add(network, region, part, "")
    if tables and not found:
        raise PinnaError(f"{tables[0].source} has only blank cells where its numbers should be; give a filled table")
    return found


def _same(a: dict[str, np.ndarray], b: dict[str, np.ndarray]) -> bool:
    return a.keys() == b.keys() and all(
        len(a[k]) == len(b[k]) and np.allclose(np.sort(a[k]), np.sort(b[k]), equal_nan=True) for k in a
    )


def summary(found: Sequence[Group]) -> list[Row]:
    """Mean, sample standard deviation and quartiles."""
    return [
        {
            **group.labels,
            "metric": metric,
            "n": len(values),
            "mean": values.mean(),
            "sd": values.std(ddof=1) if len(values) > 1 else np.nan,
            **dict(zip(("min", "q1", "median", "q3", "max"), np.percentile(values, [0, 25, 50, 75, 100]))),
        }
        for group in found
        for metric, values in zip(group.figures, map(group.values, group.figures))
    ]


def _student(difference: float, error: float, df: int) -> Row:
    with np.errstate(all="ignore"):
        t = np.float64(difference) / error
    return {"difference": difference, "t": t, "df": df, "p": 2 * stdtr(df, -abs(t))}


def t_tests(found: Sequence[Group]) -> list[Row]:
    """Two-sided t-tests: for independent samples as in the study, and paired where two groups have the same ears.

    A refined group meets only its own network, so that networks are never compared by their refined results.
    """
    rows = []
    for a, b in combinations(found, 2):
        if a.region != b.region or a.refines or b.refines not in ("", a.name):
            continue
        in_a, in_b = np.argsort(a.ids), np.argsort(b.ids)
        paired = np.array_equal(a.ids[in_a], b.ids[in_b]) and len(set(a.ids)) == len(a.ids) and all(a.ids)
        for metric in (metric for metric in a.figures if metric in b.figures):
            x, y = b.values(metric), a.values(metric)
            if min(len(x), len(y)) < 2:
                continue
            labels, df = {**b.labels, "versus": a.name, "metric": metric}, len(x) + len(y) - 2
            error = np.sqrt((len(x) * x.var() + len(y) * y.var()) / df * (1 / len(x) + 1 / len(y)))
            rows.append({**labels, "test": "independent", **_student(x.mean() - y.mean(), error, df)})
            changes = b.figures[metric][in_b] - a.figures[metric][in_a] if paired else np.empty(0)
            if len(changes := changes[~np.isnan(changes)]) > 1:
                error = changes.std(ddof=1) / np.sqrt(len(changes))
                rows.append({**labels, "test": "paired", **_student(changes.mean(), error, len(changes) - 1)})
    return rows


def best_epoch(network: StoredNetwork) -> Row:
    """A network's lowest validation loss, and when it came."""
    losses = network.losses
    if not len(losses):
        raise PinnaError(f"{network.source} has not finished an epoch; train it further")
    best = int(np.argmin(losses[:, 1]))
    figures = {
        "epochs": len(losses),
        "best_epoch": best + 1,
        "training_loss": losses[best][0],
        "validation_loss": losses[best][1],
    }
    return {"group": network.name, **figures}
