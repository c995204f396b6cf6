"""The running command's entry in the history of its outputs."""

import shlex
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pinna.data.history import step
from pinna.data.record import Record


def this_step(seed: int | None = None, private: Collection[Path] = ()) -> str:
    """Without the `private` files, which belong to other outputs."""
    words = [word for word in sys.argv[1:] if Path(word) not in private]
    return step(shlex.join(["pinna", *words]), seed)


def stamped[Wanted: Record](
    batches: Iterable[Wanted], seed: int | None = None, private: Collection[Path] = ()
) -> Iterator[Wanted]:
    """The records with this command at the end of their history."""
    entry = this_step(seed, private)
    for batch in batches:
        yield batch if batch.history[-1:] == (entry,) else replace(batch, history=(*batch.history, entry))
