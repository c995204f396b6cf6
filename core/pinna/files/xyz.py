"""Point clouds as text: a point to a line."""

import io
import re
from itertools import islice
from typing import IO

import numpy as np

from pinna.files.delimited import is_number

_MOST_HEADER_LINES = 100


def _columns(header: str) -> list[int]:
    """Those that a header names x, y and z, or else the first three."""
    names = re.split(r"[\s,;]+", header.strip().lstrip("/# ").replace('"', "").lower())
    return [names.index(axis) for axis in "xyz"] if {*"xyz"} <= {*names} else [0, 1, 2]


def read_points(file: IO[bytes]) -> np.ndarray:
    """(n, 3). Lines before the first point, such as a count, are passed over, but the last may name the columns."""
    text = io.TextIOWrapper(file, "utf-8-sig", errors="replace")
    columns = [0, 1, 2]
    for skipped, line in enumerate(islice(text, _MOST_HEADER_LINES)):  # noqa: B007
        # Where spaces or semicolons part the numbers, a comma within one is its decimal sign.
        delimiter = ";" if ";" in line else "," if re.search(r",\s|^\s*\S+\s*$", line) else None
        cells = [cell.strip() for cell in line.split(delimiter)]
        if len(cells) > max(columns) and all(is_number(cells[column]) for column in columns):
            break
        columns = _columns(line) if line.strip() else columns
    else:
        raise ValueError("no line holds three numbers")
    text.seek(0)
    lines = text if delimiter == "," else (line.replace(",", ".") for line in text)
    return np.loadtxt(lines, delimiter=delimiter, skiprows=skipped, usecols=columns, ndmin=2, comments=("#", "//"))
