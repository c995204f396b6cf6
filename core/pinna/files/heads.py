"""The datasets in which a file of fits keeps its heads."""

import re

from pinna.data.fits import HEAD_NUMBER

_GROUP = re.compile(r"head(\d*)/")


def head_number_of(name: str) -> int | None:
    """The number of the head whose group holds a dataset, if any does."""
    group = _GROUP.match(name)
    return int(group[1] or 1) if group else None


def is_of_heads(name: str) -> bool:
    return name == HEAD_NUMBER or head_number_of(name) is not None
