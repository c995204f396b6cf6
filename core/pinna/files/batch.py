"""The wire format, which is arrays by the names of their datasets, and how it becomes a typed record."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pinna.data import parameters
from pinna.data.ears import Ears, Predictions
from pinna.data.fits import Fits
from pinna.data.head import Heads
from pinna.data.meshes import Meshes, ScanMeshes
from pinna.data.network import StoredNetwork
from pinna.data.record import PARAMETER_ROWS, Record
from pinna.data.surface import StoredSolution
from pinna.data.table import Table
from pinna.data.views import Dataset, Views
from pinna.errors import PinnaError, check_choice
from pinna.files.heads import is_of_heads

KINDS: dict[str, type[Record]] = {
    each.kind: each for each in (Ears, Views, Dataset, Meshes, Table, StoredNetwork, StoredSolution)
}
# The types that share a kind with a plainer one, and the datasets that give them away.
_TELLTALES: dict[type[Record], tuple[str, ...]] = {
    Fits: ("transform",),
    Predictions: ("network", "target", "unrefined"),
    Heads: ("microphones",),
    ScanMeshes: ("transform",),
}


@dataclass(frozen=True)
class Batch:
    """Arrays by the names of their datasets: `rows` has an entry for each ear, and `shared` serves them all.

    Every record shows its fields in this way too, as its own `rows` and `shared`. `write` and the stages take a `Batch`
    in place of a record.
    """

    kind: str
    rows: Mapping[str, Any]
    shared: Mapping[str, np.ndarray] = field(default_factory=dict)
    rig: str = ""
    history: tuple[str, ...] = ()
    source: str = "the input"

    def __len__(self) -> int:
        return len(self.rows["id"])

    def _type(self) -> type[Record]:
        check_choice("kind", self.kind, KINDS)
        for special, names in _TELLTALES.items():
            if special.kind == self.kind and any(name in self.rows for name in names):
                return special
        return KINDS[self.kind]

    def _decoded(self, wanted: type[Record]) -> Record:
        datasets = {**self.shared, **self.rows}
        names = np.ravel(self.shared.get("names", [])).tolist()
        for name, layout in wanted.layouts().items():
            if layout is PARAMETER_ROWS and name in datasets:
                datasets[name] = parameters.complete(datasets[name], names)
        record = wanted.from_datasets(datasets, rig=self.rig, history=self.history, source=self.source)
        record.check()
        return record

    def record(self, wanted: type[Record] | None = None) -> Record:
        """The checked record of its own type, or of the `wanted` one. All 144 parameters are in the rig's order."""
        try:
            record = self._decoded(wanted or self._type())
        except PinnaError as error:
            raise PinnaError(f"{self.source}: {error}") from None
        taken = {entry.name for entry in record.entries()}
        if isinstance(record, Fits):  # a part of a file numbers its heads anew
            taken |= set(filter(is_of_heads, [*self.rows, *self.shared]))
        return replace(
            record,
            other_rows={name: values for name, values in self.rows.items() if name not in taken},
            other_shared={name: values for name, values in self.shared.items() if name not in taken},
        )

    def require[Wanted: Record](self, *types: type[Wanted]) -> Wanted:
        """Its record, which must be of one of these types."""
        return self.record().require(*types)
