"""The history that every result carries: a JSON object for each command that led to it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pinna.data.record import Record
from pinna.version import __version__


def step(command: str, seed: int | None = None) -> str:
    """One entry of a history."""
    return json.dumps({"command": command, "seed": seed, "version": __version__})


def merge_histories(histories: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Each entry once, and after every entry that led to it."""
    latest_place: dict[str, int] = {}
    for history in dict.fromkeys(map(tuple, histories)):
        for entry in history:
            latest_place[entry] = max(latest_place.get(entry, 0), history.index(entry))
    return tuple(sorted(latest_place, key=latest_place.__getitem__))


class Histories:
    """Collects the histories of records as they pass, for a result that is not made batch by batch."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, ...], None] = {}
        self._sources: set[str] = set()

    def add(self, history: tuple[str, ...]) -> None:
        self._seen[history] = None

    def noting[Passing: Record](self, records: Iterable[Passing]) -> Iterator[Passing]:
        for record in records:
            self.add(record.history)
            self._sources.add(record.source)
            yield record

    def stamped[Passing: Record](self, result: Passing) -> Passing:
        """The result with their histories, and under their name if all came from one source."""
        source = next(iter(self._sources)) if len(self._sources) == 1 else result.source
        return replace(result, history=self.merged, source=source)

    @property
    def merged(self) -> tuple[str, ...]:
        return merge_histories(self._seen)
