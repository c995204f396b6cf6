"""Reads tables from CSV and JSON lines."""

import json
from typing import IO

import numpy as np

from pinna.data.table import Table, metric_units
from pinna.errors import PinnaError
from pinna.files import delimited

TEXT_COLUMNS = "id", "versus", "network", "region", "group", "band", "answer", "metric"


def _is_text(name: str, cells: list[str]) -> bool:
    """A column with a unit holds numbers, so a word in it is a mistake. An unknown one is judged by its cells."""
    return name in TEXT_COLUMNS or (metric_units(name) == "1" and not any(map(delimited.is_number, cells)))


def _from_csv(text: str, source: str) -> Table:
    sheet = delimited.Sheet.parse(text, source)
    lines, cells_by_name = sheet.columns()
    columns = {"id": np.full(len(lines), "")}
    for name, cells in cells_by_name.items():
        if _is_text(name, cells):
            columns[name] = np.array([delimited.unguard(cell) for cell in cells])
        else:
            filled = ("nan" if delimited.is_missing(cell) else cell for cell in cells)
            columns[name] = np.array([sheet.number(cell, line, name) for cell, line in zip(filled, lines)])
    return Table(id=columns.pop("id"), other_rows=columns, source=source)


def _from_json_lines(text: str, source: str) -> Table:
    try:
        return Table.of((dict(json.loads(line)) for line in text.splitlines() if line.strip()), source)
    except ValueError, TypeError, RecursionError:
        raise PinnaError(f"{source} is not one JSON object a line; make it again as JSON lines") from None


def read_table(file: IO[bytes], source: str) -> Table:
    """From an open file of CSV or JSON lines."""
    text = delimited.decode(file.read(delimited.MAX_BYTES + 1), source)
    return _from_json_lines(text, source) if text.lstrip().startswith("{") else _from_csv(text, source)
