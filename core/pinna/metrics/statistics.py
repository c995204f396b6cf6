"""Summaries of tables, and the tests between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.special import stdtr

from pinna.aliases import Row
from pinna.data.batch import Batch
from pinna.errors import PinnaError
from pinna.metrics.distances import STUDY

TEMPLATE = "template"
LABELS = ("id", "versus", "network", "region", "band")


@dataclass(frozen=True)
class Group:
    """One method's figures for some ears. `refines` names the group whose answers this one improved."""

    name: str
    region: str
    ids: np.ndarray
    figures: dict[str, np.ndarray]
    refines: str = ""

    @property
    def labels(self) -> Row:
        return {"group": self.name, **({"region": self.region} if self.region else {})}


def _metrics(table: Batch, chosen: Sequence[str]) -> Sequence[str]:
    numeric = [name for name, values in table.rows.items() if values.dtype.kind in "fiu" and name not in LABELS]
    for metric in chosen:
        if metric not in numeric:
            raise PinnaError(f"{table.source} has no numbers under {metric!r}; choose from {', '.join(numeric)}")
    if not numeric:
        raise PinnaError(f"{table.source} has no column of numbers; give the output of `pinna distance`")
    return chosen or (STUDY if set(STUDY) <= set(numeric) else numeric)


def _parts(table: Batch) -> Iterator[tuple[str, str, Batch]]:
    """The rows of each network and region, or band."""
    networks = table.rows.get("network", np.full(len(table), Path(table.source).stem))
    regions = table.rows.get("region", table.rows.get("band", np.full(len(table), "")))
    for network, region in dict.fromkeys(zip(networks.tolist(), regions.tolist())):
        yield network or Path(table.source).stem, region, table.take((networks == network) & (regions == region))


def groups(tables: Sequence[Batch], metrics: Sequence[str] = ()) -> list[Group]:
    """A group for each network or table, for each refined answer, and for the template on each set of ears."""
    found: list[Group] = []

    def add(name: str, region: str, part: Batch, prefix: str, refines: str = "") -> str:
        figures = {m: part.rows[prefix + m] for m in _metrics(part, metrics) if prefix + m in part.rows}
        if "band" in part.rows:  # not every measure exists for every band and direction
            figures = {m: values for m, values in figures.items() if np.isfinite(values).all()}
        for metric, values in figures.items():
            for ear in part.rows["id"][~np.isfinite(values)][:1]:
                raise PinnaError(
                    f"{prefix}{metric} of {ear} in {part.source} is NaN or missing; fill in or remove that row"
                )
        peers = [group for group in found if group.region == region]
        if not figures or (name == TEMPLATE and any(_same(group.figures, figures) for group in peers)):
            return name
        if any(group.name == name for group in peers):
            name = f"{name} ({part.source})"
        while any(group.name == name for group in peers):
            name += "'"
        found.append(Group(name, region, part.rows["id"], figures, refines))
        return name

    for table in tables:
        for network, region, part in _parts(table):
            add(TEMPLATE, region, part, "template_")
            if "unrefined_hausdorff" in part.rows:
                add(f"{network} refined", region, part, "", add(network, region, part, "unrefined_"))
            else:
                add(network, region, part, "")
    return found


def _same(a: dict[str, np.ndarray], b: dict[str, np.ndarray]) -> bool:
    return a.keys() == b.keys() and all(len(a[k]) == len(b[k]) and np.allclose(np.sort(a[k]), np.sort(b[k])) for k in a)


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
        for metric, values in group.figures.items()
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
        if a.region != b.region or a.refines or b.refines not in ("", a.name) or min(len(a.ids), len(b.ids)) < 2:
            continue
        in_a, in_b = np.argsort(a.ids), np.argsort(b.ids)
        paired = np.array_equal(a.ids[in_a], b.ids[in_b]) and len(set(a.ids)) == len(a.ids)
        for metric in (metric for metric in a.figures if metric in b.figures):
            x, y = b.figures[metric][in_b], a.figures[metric][in_a]
            labels, df = {**b.labels, "versus": a.name, "metric": metric}, len(x) + len(y) - 2
            error = np.sqrt((len(x) * x.var() + len(y) * y.var()) / df * (1 / len(x) + 1 / len(y)))
            rows.append({**labels, "test": "independent", **_student(x.mean() - y.mean(), error, df)})
            if paired:
                error = (x - y).std(ddof=1) / np.sqrt(len(x))
                rows.append({**labels, "test": "paired", **_student((x - y).mean(), error, len(x) - 1)})
    return rows


def best_epoch(network: Batch) -> Row:
    """A network's lowest validation loss, and when it came."""
    losses = network.shared.get("losses", ())
    if not len(losses):
        raise PinnaError(f"{network.source} has not finished an epoch; train it further")
    best = int(np.argmin(network.shared["losses"][:, 1]))
    figures = {
        "epochs": len(losses),
        "best_epoch": best + 1,
        "training_loss": losses[best][0],
        "validation_loss": losses[best][1],
    }
    return {"group": str(network.rows["id"][0]), **figures}
