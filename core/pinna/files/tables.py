"""Tables as HDF5, CSV, JSON lines and aligned text."""

import csv
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from pinna.data.joining import join
from pinna.data.network import StoredNetwork
from pinna.data.record import Record
from pinna.data.table import Table, metric_units
from pinna.errors import PinnaError, printable
from pinna.files import delimited, store

TEXT_COLUMNS = ("id", "versus", "network", "region", "group", "band", "answer", "metric")


def _from_csv(text: str, source: str) -> Table:
    sheet = delimited.Sheet.parse(text, source)
    lines, cells = sheet.columns()
    columns: dict[str, Any] = {"id": np.full(len(lines), "")}
    for name, column in cells.items():
        if name in TEXT_COLUMNS or (metric_units(name) == "1" and not any(map(delimited.is_number, column))):
            columns[name] = np.array([delimited.unguard(cell) for cell in column])
        else:
            filled = ("nan" if delimited.is_missing(cell) else cell for cell in column)
            columns[name] = np.array([sheet.number(cell, line, name) for cell, line in zip(filled, lines)])
    return Table(id=columns.pop("id"), other_rows=columns, source=source)


def _from_text(text: str, source: str) -> Table:
    if not text.lstrip().startswith("{"):
        return _from_csv(text, source)
    try:
        return Table.of((dict(json.loads(line)) for line in text.splitlines() if line.strip()), source)
    except (ValueError, TypeError, RecursionError):
        raise PinnaError(f"{source} is not one JSON object a line; make it again as JSON lines") from None


def read_any(place: store.Place) -> Iterator[Record]:
    """The batches of any HDF5 file or stream, or a table from CSV or JSON lines."""
    with store.peeked(place) as (file, source, ours):
        if ours:
            yield from store.read(file, source)
        else:
            yield _from_text(delimited.decode(file.read(delimited.MAX_BYTES + 1), source), source)


def read_table(place: store.Place) -> Table | StoredNetwork:
    """A table in any form but the aligned one, or a network."""
    return join([batch.require(Table, StoredNetwork) for batch in read_any(place)])


def _blank(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def write_json(file: IO[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """One object a line. JSON has no NaN or infinity, so those are null."""
    for row in rows:
        finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        file.write(json.dumps(finite) + "\n")


def write_csv(file: IO[str], names: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    names, writer = list(names), csv.writer(file, lineterminator="\n")
    writer.writerow(map(delimited.guard, names))
    for row in rows:
        cells = map(row.get, names)
        writer.writerow("" if _blank(c) else delimited.guard(c) if isinstance(c, str) else c for c in cells)


def write_aligned(file: IO[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """For people: four significant digits, and `mean ± sd` where a row has both."""

    def cells(row: Mapping[str, Any]) -> dict[str, str]:
        row = {**row, "p": "< 1e-300"} if row.get("p") == 0 else row
        text = {
            k: "" if _blank(v) else f"{v:#.4g}".removesuffix(".") if isinstance(v, float) else printable(str(v))
            for k, v in row.items()
        }
        if "sd" in text and "mean" in text:
            text = {"mean ± sd" if k == "mean" else k: v for k, v in text.items() if k != "sd"} | {
                "mean ± sd": " ± ".join(filter(None, (text["mean"], text["sd"])))
            }
        return text

    lines = [cells(row) for row in rows]
    widths = {
        name: max(len(name), *(len(line.get(name, "")) for line in lines))
        for name in dict.fromkeys(name for line in lines for name in line)
    }
    for line in ({name: printable(name) for name in widths}, *lines):
        file.write("  ".join(line.get(name, "").ljust(width) for name, width in widths.items()).rstrip() + "\n")
