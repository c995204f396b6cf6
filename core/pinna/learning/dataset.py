"""From views to a dataset: every ear once, in one split."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pinna.data.joining import regroup
from pinna.data.record import Records, batches_of
from pinna.data.views import SPLITS, Dataset, Views
from pinna.errors import PinnaError, check_choice

_BLOCK = 25  # ears whose splits are shuffled among them; the study's 72/8/20 is 18/2/5 of 25
_ROUNDING = 1e-6  # how far the percentages may miss 100


def _fingerprint(data: bytes) -> int:
    """64 bits: few enough to keep for millions of ears, and enough to tell them apart."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def distinct(batches: Iterable[Views]) -> Iterator[Views]:
    """The batches, unless an ear comes twice: by its id or, under another id, by its parameters or pictures."""
    seen: set[int] = set()
    for batch in batches:
        contents = batch.image.chunks if batch.parameters is None else [row.tobytes() for row in batch.parameters]
        for ear, content in zip(batch.id, contents):
            fingerprints = {_fingerprint(ear.encode()), _fingerprint(content)}
            if not seen.isdisjoint(fingerprints):
                raise PinnaError(
                    f"ear {ear} in {batch.source} came before, and could land in two splits;"
                    " give each input once, and sample each with its own `seed` and a `spread` above 0"
                )
            seen |= fingerprints
        yield batch


def _apportioned(percentages: np.ndarray) -> Iterator[int]:
    """Splits in such an order that every count so far is the fairest possible.

    Sainte-Laguë's rule: the next ear goes to the split with the highest percentage / (its count + ½).
    """
    counts = np.zeros(len(percentages))
    while True:
        split = int(np.argmax(percentages / (counts + 0.5)))
        counts[split] += 1
        yield split


def pack(batches: Records, shares: Sequence[float] = (72, 8, 20), seed: int = 0) -> Iterator[Dataset]:
    """Merge views into a dataset, split by ear. Pictures are copied undecoded.

    - `batches`: views that share their rig and cameras. No ear may come twice.
    - `shares`: the percentages of the ears for training, validation and test.
    - `seed`: of the random numbers that decide which ear goes to which split.
    """
    percentages = np.array(shares, float)
    if len(percentages) != len(SPLITS) or not (percentages >= 0).all() or abs(percentages.sum() - 100) > _ROUNDING:
        raise PinnaError("the split needs three percentages that add up to 100, such as 72/8/20")
    views = (batch.require(Views, Dataset).as_type(Views) for batch in batches_of(batches))
    order = _apportioned(percentages)
    random = np.random.default_rng(seed)
    for block in regroup(distinct(views), _BLOCK):
        splits = random.permutation([next(order) for _ in range(len(block))])
        yield block.as_type(Dataset, split=np.array(SPLITS)[splits])


def in_split(batches: Iterable[Views], split: str | None) -> Iterator[Views]:
    """The ears of one split, or of "all". None means a dataset's test ears, and all of any other views."""
    if split is not None:
        check_choice("split", split, (*SPLITS, "all"))
    wanted = split or "test"
    found = False
    for batch in batches:
        if isinstance(batch, Dataset) and split != "all":
            batch = batch.take(batch.split == wanted)
        elif split not in (None, "all"):
            raise PinnaError(f"{batch.source} has no splits; leave out `split`, or run `pack()` first")
        if len(batch):
            found = True
            yield batch
    if not found:
        raise PinnaError(f"the dataset has no {wanted} ears; choose another `split`")
