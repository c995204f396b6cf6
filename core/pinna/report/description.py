"""What a file holds, in words."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pinna.aliases import Note
from pinna.data.ears import SIDES, Ears
from pinna.data.fields import TEXT
from pinna.data.fits import Fits, without_heads
from pinna.data.head import Heads
from pinna.data.history import Histories
from pinna.data.hrtf import Hrtf
from pinna.data.joining import join
from pinna.data.meshes import SCAN_UNIT, Meshes, ScanMeshes
from pinna.data.network import StoredNetwork
from pinna.data.parameters import DEFAULT, PARAMETERS
from pinna.data.record import Record
from pinna.data.surface import StoredSolution
from pinna.data.table import Table
from pinna.data.views import Views
from pinna.errors import printable, warn
from pinna.exchange.reading import WITH_SOFA, Formats, each_input
from pinna.files.names import format_of
from pinna.files.store import Place
from pinna.rig.interface import Rig

Fact = tuple[str, str]  # a label, and its text
_TALLIED = "split", "network", "side", "seating"


@dataclass(frozen=True)
class Description:
    """What one input holds. `str` gives its `facts`, which are pairs of a label and a text, as aligned lines.

    `contents` is what `draw` takes: the first ears, a whole table or network, or an `Hrtf`. It is None if no
    ears were kept.
    """

    source: str
    facts: list[Fact]
    contents: Record | Hrtf | None

    def __str__(self) -> str:
        width = max(len(label) for label, _ in self.facts)
        return "\n".join(printable(f"{label:{width}}  {text}") for label, text in self.facts)


def _command(entry: str) -> str:
    try:
        step = json.loads(entry)
        seed = "" if step["seed"] is None else f"seed {step['seed']}, "
        return f"{step['command']}  ({seed}version {step['version']})"
    except ValueError, TypeError, KeyError:
        return entry


def _network_facts(network: StoredNetwork) -> list[Fact]:
    statistics = "_mean", "_var", "_tracked"  # batch norm's, which are not learnt
    weights = sum(values.size for name, values in network.weights.items() if not name.endswith(statistics))
    epochs = str(len(network.losses))
    if len(validation := network.losses[:, 1]):
        epochs += f"; best is {validation.argmin() + 1}, validation loss {validation.min():.4g}"
    return [
        ("name", network.name if network.progress is None else f"{network.name} (checkpoint of an unfinished run)"),
        ("input", f"{network.cameras}, {'with' if network.reads_depth else 'without'} depth"),
        ("output", f"{len(network.outputs)} parameters"),
        ("weights", f"{weights:,}"),
        ("epochs", epochs),
        ("recipe", str(network.recipe)),
    ]


def _solution_facts(stored: StoredSolution) -> list[Fact]:
    from pinna.solver.solution import Solution

    solution = Solution.of(stored)
    done, total = solution.progress
    facts = [("name", solution.name), ("solves", f"{done} of {total}"), ("solver", solution.solver)]
    facts.append(("settings", stored.settings))
    for band in stored.bands:
        span = f"{band.frequencies.min():g} to {band.frequencies.max():g} Hz"
        facts.append((band.side, f"{len(band.faces):,} faces, {span}"))
    return facts


def _hrtf_facts(hrtf: Hrtf) -> list[Fact]:
    _, lowest, nearest = hrtf.positions.min(0)
    _, highest, furthest = hrtf.positions.max(0)
    distance = f"{nearest:.3g} to {furthest:.3g}" if furthest > 1.001 * nearest else f"{nearest:.3g}"
    facts = [
        ("kind", "SOFA"),
        ("ears", " and ".join(hrtf.sides)),
        ("directions", f"{len(hrtf.positions):,} at {distance} m, from {lowest:.0f}° to {highest:.0f}° of elevation"),
    ]
    if hrtf.rate:
        facts.append(("data", f"{hrtf.values.shape[2]} taps at {hrtf.rate:g} Hz"))
    else:
        facts.append(("data", f"{len(hrtf.bins)} frequencies, {hrtf.bins.min():g} to {hrtf.bins.max():g} Hz"))
    if np.isfinite(hrtf.solved_up_to):
        facts.append(("solved", f"up to {hrtf.solved_up_to:g} Hz"))
    if hrtf.origin:
        facts.append(("origin", hrtf.origin))
    return facts + [("history", _command(entry)) for entry in hrtf.history]


class _Survey:
    """What all rows of an input have in them, gathered batch by batch."""

    def __init__(self) -> None:
        self.count = 0
        self._tallies: dict[str, Counter[str]] = {}
        self._varied: np.ndarray | None = None  # (144,): whether any ear has the parameter off its default
        self.heads: set[bytes | None] = set()  # the digests of fits' heads

    def add(self, record: Record) -> None:
        self.count += len(record)
        rows = record.rows
        for name in (name for name in _TALLIED if name in rows):
            self._tallies.setdefault(name, Counter()).update(rows[name].tolist())
        if isinstance(record, Ears | Views | Meshes) and record.parameters is not None:
            varied = (record.parameters != DEFAULT).any(0)
            self._varied = varied if self._varied is None else self._varied | varied
        if isinstance(record, Fits):
            self.heads |= {head and head.digest for head in record.head}

    def facts(self, first: Record) -> list[Fact]:
        start = f", starting with {first.id[0]}" if first.id[0] else ""
        facts = [("rows" if isinstance(first, Table) else "ears", f"{self.count:,}{start}")]
        for name, tally in self._tallies.items():
            facts.append((name, ", ".join(f"{count:,} {value}" for value, count in tally.most_common())))
        if heads := self.heads - {None}:
            facts.append(("scanned heads", f"{len(heads):,}"))
        if isinstance(first, Views):
            facts.append(("cameras", str(first.cameras)))
        if self._varied is not None:
            groups = Counter(parameter.group for parameter, varied in zip(PARAMETERS, self._varied) if varied)
            facts.append(("not at default", ", ".join(f"{count} {group}" for group, count in groups.items()) or "none"))
        return facts


def _shape_facts(meshes: Meshes) -> list[Fact]:
    facts = []
    if isinstance(meshes, Heads):
        for side, place in zip(SIDES, meshes.microphones[0]):
            facts.append((f"{side} microphone", ", ".join(f"{x:.2f}" for x in place) + " mm"))
    extent = " × ".join(f"{x:.4g}" for x in np.ptp(meshes.vertices[0], axis=0))
    return [*facts, ("extent", f"{extent} ({SCAN_UNIT})" if isinstance(meshes, ScanMeshes) else f"{extent} mm")]


def _dataset_facts(first: Record, count: int) -> list[Fact]:
    facts = []
    for name, values, unit, per_row in sorted(first.entries(), key=lambda entry: not entry.per_row):
        shape = (count, *values.shape[1:]) if per_row else values.shape
        form = {TEXT: TEXT, "1": values.dtype.name}.get(unit, f"{values.dtype.name}, {unit}")
        facts.append((f"/{name}", f"{' × '.join(map(str, shape))} {form}"))
    return facts


def _of_records(batches: Iterable[Record], keep: int) -> Description:
    """Read to the end, keeping the first `keep` ears, or the whole of a table."""
    kept: list[Record] = []
    survey = _Survey()
    histories = Histories()
    for batch in histories.noting(batches):
        if isinstance(batch, Table):
            kept.append(batch)
        elif not kept or survey.count < keep:
            kept.append(batch.take(slice(max(keep - survey.count, 1))))
        survey.add(batch)

    first = join(kept)
    facts = [("kind", first.kind), ("rig", first.rig or "none")]
    if isinstance(first, StoredNetwork):
        facts += _network_facts(first)
    elif isinstance(first, StoredSolution):
        facts += _solution_facts(first)
    else:
        facts += survey.facts(first)
        facts += _shape_facts(first) if isinstance(first, Meshes) else []
        facts += _dataset_facts(first if len(survey.heads) == 1 else without_heads(first), survey.count)
    facts += [("history", _command(entry)) for entry in histories.merged]
    return Description(first.source, facts, first if keep or not _ears_in(first) else None)


def _ears_in(contents: Record | Hrtf | None) -> int:
    """As a picture shows them."""
    if isinstance(contents, Views):
        return 1
    return len(contents) if isinstance(contents, Ears | Meshes) else 0


def describe(
    place: Place | Iterable[Place],
    ears: int = 4,
    rig: Rig | None = None,
    units: str | None = None,
    note: Note = warn,
) -> Iterator[Description]:
    """What each input holds, with its history. Inputs are as for `read`, or SOFA files.

    Each is read to its end. The first so many `ears` of all are kept for a picture; a file of views counts as one.
    """
    formats = Formats(rig, units, note=note, any_size=True)
    for each in each_input(place, note, WITH_SOFA):
        if isinstance(each, Path) and format_of(each) == "sofa":
            from pinna.files.sofa import read_sofa

            hrtf = read_sofa(each, note)
            yield Description(str(each), _hrtf_facts(hrtf), hrtf)
        else:
            description = _of_records(formats.read(each), ears)
            ears -= _ears_in(description.contents)
            yield description
