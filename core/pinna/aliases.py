"""Types that many parts share."""

from collections.abc import Callable
from typing import Any

Row = dict[str, Any]  # of a table: text and numbers by column
Note = Callable[[str], object]  # hears what the library assumed, repaired or left out
Progress = Callable[[int, int], object]  # hears how many steps are done, and how many there are in all
