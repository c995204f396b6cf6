"""Types that many parts share."""

from collections.abc import Callable
from typing import Any

Row = dict[str, Any]  # of a table: text and numbers by column
Note = Callable[[str], object]  # hears what the library assumed, repaired or left out
Vector = tuple[float, float, float]  # as compiled kernels hold one, in registers
