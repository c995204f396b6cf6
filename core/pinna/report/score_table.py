"""The table of distances over many ears."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pinna.aliases import Note
from pinna.data.history import Histories
from pinna.data.record import Record, Records, batches_of
from pinna.data.table import Table
from pinna.errors import PinnaError, warn
from pinna.exchange.reading import is_foreign, load
from pinna.files.batch import Batch
from pinna.files.hdf5 import Reader
from pinna.files.mesh_writing import COLOURED
from pinna.files.names import format_of
from pinna.files.store import Place, random_access
from pinna.metrics.pairs import matched_pairs, prediction_pairs
from pinna.metrics.scores import Worst, scored_pairs
from pinna.rig.interface import Rig


@contextmanager
def _opened(targets: Record | Place, rig: Rig | None, units: str | None, note: Note) -> Iterator[Record | Reader]:
    """pinna's own files can be of any size, and are read ear by ear."""
    if isinstance(targets, Record | Batch):
        yield targets.require(Record)
    elif is_foreign(targets):
        yield load(targets, rig, units, text="parameters", note=note)
    else:
        with random_access(targets) as reader:
            yield reader


def score(
    batches: Records,
    targets: Record | Place | None = None,
    surface: bool = False,
    regions: bool = False,
    in_order: bool = False,
    error_mesh: str | Path | None = None,
    rig: Rig | None = None,
    units: str | None = None,
    note: Note = warn,
) -> Table:
    """A row of `distance`'s figures for each of some `Ears` or `Meshes`.

    `targets` is a record, or an input for `read` with its `units`. Each ear meets the target with its id,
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
            known = stack.enter_context(_opened(targets, rig, units, note))
            histories.add(known.history)
            pairs = matched_pairs(shapes, known, in_order, rig)
        table = Table.of(worst.watching(scored_pairs(pairs, surface, regions)))
    if error_mesh:
        from pinna.report.error_maps import write_error_mesh

        top = write_error_mesh(error_mesh, worst.pair, surface)
        note(f"{error_mesh} shows {worst.pair.labels['id']}, from violet at 0 to yellow at {top:.3g} mm")
    return histories.stamped(table)
