"""Writes tables as HDF5, CSV, JSON lines and aligned text."""

import csv
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from pinna.aliases import Row
from pinna.data.history import merge_histories
from pinna.data.table import Table
from pinna.errors import check_choice, printable
from pinna.files import delimited, store
from pinna.files.atomic import new_file
from pinna.files.names import HDF5_FORMATS, format_of

JSON_FORMATS = "json", "jsonl"
_WIDER_THAN_ANY_TABLE = 1_000_000  # in characters, so that rich neither wraps nor cuts a cell


def _names(table: Table) -> list[str]:
    """Its columns, less the ids if all are blank."""
    return [name for name in table.columns if name != "id" or any(table.id)]


def _rows(tables: Sequence[Table]) -> Iterator[Row]:
    for table in tables:
        names = _names(table)
        yield from ({name: row[name] for name in names} for row in table.each_row())


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _write_json(file: IO[str], tables: Sequence[Table]) -> None:
    """One object a line. JSON has no NaN or infinity, so those are null."""
    for row in _rows(tables):
        finite = {name: None if isinstance(x, float) and not math.isfinite(x) else x for name, x in row.items()}
        file.write(json.dumps(finite) + "\n")


def _csv_cell(cell: object) -> object:
    if _is_blank(cell):
        return ""
    return delimited.guard(cell) if isinstance(cell, str) else cell


def _write_csv(file: IO[str], tables: Sequence[Table]) -> None:
    names = list(dict.fromkeys(name for table in tables for name in _names(table)))
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(delimited.guard, names))
    writer.writerows([_csv_cell(row.get(name)) for name in names] for row in _rows(tables))


def _shown_cell(name: str, cell: object) -> str:
    if _is_blank(cell):
        return ""
    if name == "p" and cell == 0:
        return "< 1e-300"
    return f"{cell:#.4g}".removesuffix(".") if isinstance(cell, float) else printable(str(cell))


def _shown_columns(table: Table) -> dict[str, list[str]]:
    """For people: four significant digits, and one column `mean ± sd` where there are both."""
    columns = {name: [_shown_cell(name, cell) for cell in table.columns[name].tolist()] for name in _names(table)}
    if "mean" not in columns or "sd" not in columns:
        return columns
    columns["mean"] = [" ± ".join(filter(None, pair)) for pair in zip(columns["mean"], columns.pop("sd"))]
    return {"mean ± sd" if name == "mean" else name: cells for name, cells in columns.items()}


def _write_aligned(file: IO[str], tables: Sequence[Table]) -> None:
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    console = Console(width=_WIDER_THAN_ANY_TABLE)
    for number, table in enumerate(tables):
        grid = Grid.grid(padding=(0, 2, 0, 0))
        # As Text, a cell is never taken for markup. rich lays a column out far faster as one cell than as many.
        columns = [Text("\n".join([printable(name), *cells])) for name, cells in _shown_columns(table).items()]
        grid.add_row(*columns)
        if number:
            file.write("\n")
        for line in console.render_lines(grid, pad=False):
            file.write("".join(segment.text for segment in line).rstrip() + "\n")


_TEXT_WRITERS = {"csv": _write_csv, "jsonl": _write_json, "aligned": _write_aligned}


def _stacked(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return replace(Table.of(_rows(tables)), history=merge_histories(table.history for table in tables))


def write_table(place: str | Path | IO[str], *tables: Table, format: str | None = None) -> None:
    """Write tables to a file that is named or open for text.

    `format` is "csv", "jsonl" or "aligned". By default a name that ends in .h5 gives HDF5, one in .jsonl JSON lines,
    and all else CSV. Several tables stand apart when aligned, and otherwise share one header.
    """
    suffix = format_of(Path(place)) if isinstance(place, str | Path) else ""
    form = format or ("jsonl" if suffix in JSON_FORMATS else "csv")
    check_choice("format", form, _TEXT_WRITERS)
    if not isinstance(place, str | Path):
        _TEXT_WRITERS[form](place, tables)
    elif suffix in HDF5_FORMATS and format is None:
        store.write(place, _stacked(tables))
    else:
        with new_file(Path(place)) as part, part.open("w", encoding="utf-8", newline="") as file:
            _TEXT_WRITERS[form](file, tables)
