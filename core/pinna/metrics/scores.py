"""The table of distances over many ears."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from pinna.aliases import Note, Row
from pinna.data.history import Histories
from pinna.data.record import Record, Records, batches_of
from pinna.data.table import Table
from pinna.errors import PinnaError, warn
from pinna.files import store
from pinna.files.batch import Batch
from pinna.files.hdf5 import Reader
from pinna.files.mesh_writing import COLOURED
from pinna.files.names import format_of
from pinna.geometry.mesh import Mesh
from pinna.metrics.distances import STUDY, both_ways, distance, summarise
from pinna.metrics.pairs import Pair, matched_pairs, prediction_pairs
from pinna.parallel import ordered_map
from pinna.rig.interface import Rig

WHOLE = "all"  # in place of a region


def _by_region(shape: Mesh, pair: Pair, surface: bool) -> dict[str, dict[str, float]]:
    """A shape's distances to the pair's target: as a whole, and in each region that both have."""
    from pinna.metrics.regions import regions

    there, back = both_ways(shape, pair.b, surface)
    in_shape, in_target = regions(shape, pair.b, pair.rig)
    figures = {WHOLE: summarise(there, back)}
    for index, name in enumerate(pair.rig.region_names):
        if (in_shape == index).any() and (in_target == index).any():
            figures[str(name)] = summarise(there[in_shape == index], back[in_target == index])
    return figures


def _rows(pair: Pair, surface: bool, by_region: bool) -> tuple[Pair, list[Row]]:
    def figures(shape: Mesh) -> dict[str, dict[str, float]]:
        return _by_region(shape, pair, surface) if by_region else {WHOLE: distance(shape, pair.b, surface)}

    rivals = {name: figures(shape) for name, shape in pair.rivals.items()}
    rows = []
    for region, own in figures(pair.a).items():
        labels = pair.labels | {"region": region} if by_region else pair.labels
        theirs = {f"{name}_{metric}": rival[region][metric] for name, rival in rivals.items() for metric in STUDY}
        rows.append(labels | own | theirs)
    return pair, rows


def scored_pairs(
    pairs: Iterable[Pair], surface: bool = False, by_region: bool = False
) -> Iterator[tuple[Pair, list[Row]]]:
    """Each pair with its row for the whole ear and, if asked, one for each region that both shapes have."""
    return ordered_map(partial(_rows, surface=surface, by_region=by_region), pairs)


class Worst:
    """Keeps the pair with the largest median distance among those that pass."""

    pair: Pair

    def __init__(self) -> None:
        self._median = -1.0

    def watching(self, scored: Iterable[tuple[Pair, list[Row]]]) -> Iterator[Row]:
        for pair, rows in scored:
            if rows[0]["median"] > self._median:
                self.pair = pair
                self._median = rows[0]["median"]
            yield from rows


def score(
    batches: Records,
    targets: Record | store.Place | None = None,
    surface: bool = False,
    regions: bool = False,
    in_order: bool = False,
    error_mesh: str | Path | None = None,
    rig: Rig | None = None,
    note: Note = warn,
) -> Table:
    """A row of `distance`'s figures for each of some `Ears` or `Meshes`.

    `targets` is a record, or a file of pinna's own, which is read ear by ear. Each ear meets the target with its id,
    or with `in_order` that in its row; a single target serves all. `Predictions` need none, and are then scored beside
    the unchanged template. `regions` adds a row for each anatomical region. `error_mesh` names a PLY, OBJ or GLB file
    for the worst ear, coloured by its error.
    """
    if error_mesh and format_of(Path(error_mesh)) not in COLOURED:
        raise PinnaError(f"{Path(error_mesh).name} cannot hold colours; end the name in one of {', '.join(COLOURED)}")
    histories = Histories()
    shapes = histories.noting(batches_of(batches))
    worst = Worst()
    with ExitStack() as stack:
        if targets is None:
            pairs = prediction_pairs(shapes, rig)
        else:
            known: Record | Reader
            if isinstance(targets, Record | Batch):
                known = targets.require(Record)
            else:
                known = stack.enter_context(store.random_access(targets))
            histories.add(known.history)
            pairs = matched_pairs(shapes, known, in_order, rig)
        table = Table.of(worst.watching(scored_pairs(pairs, surface, regions)))
    if error_mesh:
        from pinna.metrics.error_maps import write_error_mesh

        top = write_error_mesh(error_mesh, worst.pair, surface)
        note(f"{error_mesh} shows {worst.pair.labels['id']}, from violet at 0 to yellow at {top:.3g} mm")
    return replace(table, history=histories.merged)
