"""The distances of many pairs of shapes, as the rows of a table."""

from collections.abc import Iterable, Iterator
from functools import partial

from pinna.aliases import Row
from pinna.geometry.mesh import Mesh
from pinna.metrics.distances import STUDY, both_ways, distance, summarise
from pinna.metrics.pairs import Pair
from pinna.parallel import ordered_map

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
