"""Summaries of tables, and the tests between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtr

from pinna.aliases import Note, Row
from pinna.data.network import StoredNetwork
from pinna.data.record import Records, batches_of
from pinna.data.table import Table
from pinna.errors import PinnaError, warn
from pinna.metrics.groups import Group, groups

_PERCENTILES = {"min": 0, "q1": 25, "median": 50, "q3": 75, "max": 100}


def summary(found: Sequence[Group]) -> list[Row]:
    """Mean, sample standard deviation and quartiles."""
    rows = []
    for group in found:
        for metric in group.figures:
            values = group.values(metric)
            deviation = values.std(ddof=1) if len(values) > 1 else np.nan
            moments = {"metric": metric, "n": len(values), "mean": values.mean(), "sd": deviation}
            percentiles = dict(zip(_PERCENTILES, np.percentile(values, list(_PERCENTILES.values()))))
            rows.append(group.labels | moments | percentiles)
    return rows


def _student(difference: float, standard_error: float, degrees_of_freedom: int) -> Row:
    """Student's two-sided test: t = difference / standard error, and p = 2 F(−|t|).

    The tests hold this against scipy.stats, which takes longer to import than `pinna stats` takes to run.
    """
    with np.errstate(all="ignore"):
        t = np.float64(difference) / standard_error
    return {"difference": difference, "t": t, "df": degrees_of_freedom, "p": 2 * stdtr(degrees_of_freedom, -abs(t))}


def _independent(x: np.ndarray, y: np.ndarray) -> Row:
    """With the pooled variance s² = (Σ (x − x̄)² + Σ (y − ȳ)²) / (m + n − 2), the error is s √(1/m + 1/n)."""
    degrees_of_freedom = len(x) + len(y) - 2
    pooled_variance = (len(x) * x.var() + len(y) * y.var()) / degrees_of_freedom
    standard_error = np.sqrt(pooled_variance * (1 / len(x) + 1 / len(y)))
    return {"test": "independent", **_student(x.mean() - y.mean(), standard_error, degrees_of_freedom)}


def _paired(changes: np.ndarray) -> Row:
    """The error is s / √n, for the sample standard deviation s of n changes."""
    standard_error = changes.std(ddof=1) / np.sqrt(len(changes))
    return {"test": "paired", **_student(changes.mean(), standard_error, len(changes) - 1)}


def _tests_between(group: Group, versus: Group) -> Iterator[Row]:
    order = np.argsort(group.ids)
    order_versus = np.argsort(versus.ids)
    has_unique_ids = all(group.ids) and len(set(group.ids)) == len(group.ids)
    has_same_ears = has_unique_ids and np.array_equal(group.ids[order], versus.ids[order_versus])
    for metric in versus.figures:
        if metric not in group.figures or min(len(group.values(metric)), len(versus.values(metric))) < 2:
            continue
        labels = group.labels | {"versus": versus.name, "metric": metric}
        yield labels | _independent(group.values(metric), versus.values(metric))
        if has_same_ears:
            changes = group.figures[metric][order] - versus.figures[metric][order_versus]
            changes = changes[~np.isnan(changes)]
            if len(changes) > 1:
                yield labels | _paired(changes)


def t_tests(found: Sequence[Group]) -> list[Row]:
    """Two-sided t-tests: for independent samples as in the study, and paired where two groups have the same ears.

    A refined group meets only its own network, so that networks are never compared by their refined results.
    """
    rows: list[Row] = []
    for earlier, later in combinations(found, 2):
        if earlier.region == later.region and not earlier.refines and later.refines in ("", earlier.name):
            rows += _tests_between(later, earlier)
    return rows


def best_epoch(network: StoredNetwork) -> Row:
    """A network's lowest validation loss, and when it came."""
    if not len(network.losses):
        raise PinnaError(f"{network.source} has not finished an epoch; train it further")
    training, validation = network.losses.T
    best = int(validation.argmin())
    return {
        "group": network.name,
        "epochs": len(validation),
        "best_epoch": best + 1,
        "training_loss": training[best],
        "validation_loss": validation[best],
    }


@dataclass(frozen=True)
class Statistics:
    """What `stats` finds, and `draw` plots. A table is None where it would have no rows.

    `summary` has the mean, the sample standard deviation and the quartiles of each group and metric. `tests` has the
    t-tests between groups, and `epochs` the best epoch of each of the `networks`. `groups` holds the figures.
    """

    summary: Table | None
    tests: Table | None
    epochs: Table | None
    groups: list[Group]
    networks: list[StoredNetwork]

    @property
    def tables(self) -> list[Table]:
        """Those of the three that there are."""
        return [table for table in (self.summary, self.tests, self.epochs) if table]


def _table(rows: list[Row]) -> Table | None:
    return Table.of(rows) if rows else None


def stats(inputs: Records, metrics: Sequence[str] = (), note: Note = warn) -> Statistics:
    """Summarise tables and stored networks, and test their differences.

    Each table is one group, or one for each network that it names. Groups meet in two-sided t-tests for independent
    samples, and in paired ones where their ids match. `metrics` are columns: by default hausdorff, mean and median, or
    else all that hold numbers.
    """
    records = [record.require(Table, StoredNetwork) for record in batches_of(inputs)]
    networks = [record for record in records if isinstance(record, StoredNetwork)]
    found = groups([record for record in records if isinstance(record, Table)], metrics, note)
    return Statistics(
        summary=_table(summary(found)),
        tests=_table(t_tests(found)),
        epochs=_table([best_epoch(network) for network in networks]),
        groups=found,
        networks=networks,
    )
