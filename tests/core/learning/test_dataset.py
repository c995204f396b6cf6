from collections import Counter
from dataclasses import replace

import pytest

import pinna
from pinna.data.joining import join, regroup


def views(n, seed=0, size=8):
    return join(list(pinna.render(pinna.sample(n, seed), pinna.Cameras.standard(1, size))))


def splits(batches, **options):
    return join(list(pinna.pack(batches, **options))).rows["split"].tolist()


def test_shares_are_exact_and_do_not_depend_on_batches():
    ears = views(100)
    assert Counter(splits([ears])) == {"train": 72, "validation": 8, "test": 20}
    assert Counter(splits([ears.take(slice(10))])) == {"train": 7, "validation": 1, "test": 2}
    assert splits([ears]) == splits(regroup([ears], 7)) != splits([ears], seed=1)
    assert set(splits([ears], shares=(0, 0, 100))) == {"test"}


def test_what_cannot_be_merged_is_refused():
    ears, others = views(3), views(3, seed=1)
    assert len(splits([ears, others])) == 6
    renamed = replace(ears, id=others.id)
    cases = [
        (ears, "two splits"),
        (renamed, "two splits"),
        (replace(others, rig="x"), "rigs"),
        (views(3, 1, 16), "cameras"),
    ]
    for other, words in cases:
        for first in (ears, join([ears, views(22, seed=2)])):
            with pytest.raises(pinna.PinnaError, match=words):
                splits([first, other])
