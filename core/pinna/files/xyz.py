"""Point clouds as text: a point to a line, with x, y and z first."""

import io
import re
from itertools import islice
from typing import IO

import numpy as np

from pinna.files.delimited import is_number

_MOST_HEADER_LINES = 100


def read_points(file: IO[bytes]) -> np.ndarray:
    """(n, 3). Lines before the first point, such as column names or a count, are passed over."""
    text = io.TextIOWrapper(file, "utf-8-sig", errors="replace")
    for skipped, line in enumerate(islice(text, _MOST_HEADER_LINES)):  # noqa: B007
        # Where spaces or semicolons part the numbers, a comma within one is its decimal sign.
        delimiter = ";" if ";" in line else "," if re.search(r",\s|^\s*\S+\s*$", line) else None
        cells = [cell.strip() for cell in line.split(delimiter)][:3]
        if len(cells) == 3 and all(map(is_number, cells)):
            break
    else:
        raise ValueError("no line starts with three numbers")
    text.seek(0)
    lines = text if delimiter == "," else (line.replace(",", ".") for line in text)
    return np.loadtxt(lines, delimiter=delimiter, skiprows=skipped, usecols=(0, 1, 2), ndmin=2, comments=("#", "//"))
