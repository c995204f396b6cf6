"""From views to a dataset: every ear once, in one split."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pinna.data.joining import regroup
from pinna.data.record import Record
from pinna.data.views import SPLITS, Dataset, Views
from pinna.errors import PinnaError, check_choice

_BLOCK = 25  # ears whose splits are shuffled among them; the study's 72/8/20 is 18/2/5 of 25


def distinct(batches: Iterable[Views]) -> Iterator[Views]:
    """The batches, unless an ear comes twice: by its id or, under another id, by its parameters or pictures."""
    seen: set[int] = set()
    for batch in batches:
        contents = batch.image.chunks if batch.parameters is None else batch.parameters
        for ear, content in zip(batch.id, contents):
            parts = ear.encode(), content if isinstance(content, bytes) else content.tobytes()
            keys = {int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) for data in parts}
            if not seen.isdisjoint(keys):
                raise PinnaError(
                    f"ear {ear} in {batch.source} came before, and could land in two splits;"
                    " give each input once, and sample each with its own `seed` and a `spread` above 0"
                )
            seen |= keys
        yield batch


def _in_proportion(shares: np.ndarray) -> Iterator[int]:
    """Splits in such an order that every count so far is the fairest possible (Sainte-Laguë's rule)."""
    counts = np.zeros(len(shares))
    while True:
        split = int(np.argmax(shares / (counts + 0.5)))
        counts[split] += 1
        yield split


def pack(batches: Iterable[Record], shares: Sequence[float] = (72, 8, 20), seed: int = 0) -> Iterator[Dataset]:
    """Views as a dataset, split by ear into training, validation and test. Pictures are copied undecoded."""
    if len(shares) != len(SPLITS) or not all(share >= 0 for share in shares) or abs(sum(shares) - 100) > 1e-6:
        raise PinnaError("the split needs three percentages that add up to 100, such as 72/8/20")
    views = (batch.require(Views, Dataset).as_type(Views) for batch in batches)
    order, random = _in_proportion(np.array(shares, float)), np.random.default_rng(seed)
    for block in regroup(distinct(views), _BLOCK):
        splits = np.array(SPLITS)[random.permutation([next(order) for _ in range(len(block))])]
        yield block.as_type(Dataset, split=splits)


def in_split(batches: Iterable[Views], split: str | None) -> Iterator[Views]:
    """The ears of one split, or of `all`. None means a dataset's test ears, and all of any other views."""
    if split is not None:
        check_choice("split", split, (*SPLITS, "all"))
    found = False
    for batch in batches:
        if isinstance(batch, Dataset) and split != "all":
            batch = batch.take(batch.split == (split or "test"))
        elif split not in (None, "all"):
            raise PinnaError(f"{batch.source} has no splits; leave out `split`, or run `pack()` first")
        if len(batch):
            found = True
            yield batch
    if not found:
        raise PinnaError(f"the dataset has no {split or 'test'} ears; choose another `split`")
