"""Point clouds as text: a point to a line."""

import io
import re
from collections.abc import Iterable
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from pinna.files.delimited import is_number

_MOST_HEADER_LINES = 100  # text that has no point by then is taken for something else
_FIRST_THREE = [0, 1, 2]
_PARTED_BY_COMMAS = re.compile(r",\s|^\s*\S+\s*$")  # a comma before a space, or no space between the numbers


class _Form(NamedTuple):
    header_lines: int
    delimiter: str | None  # None for spaces
    columns: list[int]  # of x, y and z


def _columns(header: str) -> list[int]:
    """Those that a header names x, y and z, or else the first three."""
    names = re.split(r"[\s,;]+", header.strip().lstrip("/# ").replace('"', "").lower())
    if all(axis in names for axis in "xyz"):
        return [names.index(axis) for axis in "xyz"]
    return _FIRST_THREE


def _delimiter(line: str) -> str | None:
    if ";" in line:
        return ";"
    return "," if _PARTED_BY_COMMAS.search(line) else None


def _form_of(lines: Iterable[str]) -> _Form:
    """From the first line that holds a point, and the last filled one before it."""
    columns = _FIRST_THREE
    for number, line in enumerate(islice(lines, _MOST_HEADER_LINES)):
        delimiter = _delimiter(line)
        cells = [cell.strip() for cell in line.split(delimiter)]
        if len(cells) > max(columns) and all(is_number(cells[column]) for column in columns):
            return _Form(number, delimiter, columns)
        if line.strip():
            columns = _columns(line)
    raise ValueError("no line holds three numbers")


def read_points(file: IO[bytes]) -> np.ndarray:
    """(n, 3). Lines before the first point, such as a count, are passed over, but the last may name the columns."""
    text = io.TextIOWrapper(file, "utf-8-sig", errors="replace")
    header_lines, delimiter, columns = _form_of(text)
    text.seek(0)
    # Where spaces or semicolons part the numbers, a comma within one is its decimal sign.
    lines = text if delimiter == "," else (line.replace(",", ".") for line in text)
    return np.loadtxt(lines, delimiter=delimiter, skiprows=header_lines, usecols=columns, ndmin=2, comments=("#", "//"))
