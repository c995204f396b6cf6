"""CSV as programs and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from pinna.errors import PinnaError

MAX_BYTES = 256 << 20
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SUMMARY = re.compile(r"((grand |sub)?total|sum|average|mean):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(sd|std?(ev)?|median|min|max|count|n):?", re.IGNORECASE)  # which may stand beside a total
_MISSING = re.compile(r"#?n/?a|", re.IGNORECASE)  # as R and spreadsheets write it
_INDEX = re.compile(r"|unnamed:_0|\.\.\.1")  # the heading of the rows' names in pandas and R
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def decode(data: bytes, source: str) -> str:
    if len(data) > MAX_BYTES:
        raise PinnaError(f"{source} is larger than {MAX_BYTES >> 20} MB of text; use HDF5 for this much")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise PinnaError(f"{source} is neither a pinna file nor UTF-8 text; if it is a table, save it as CSV UTF-8")
    if not text.strip():
        raise PinnaError(f"{source} is empty; the command that should have written it failed or never ran")
    return text


def guard(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace("−", "-")))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def _decimal(cell: str) -> Decimal:
    return Decimal(cell.replace(",", ".").replace("−", "-"))


def _is_sum_or_mean(cell: str, column: list[str]) -> bool | None:
    """Within the rounding of all their last digits. None where the column proves nothing, as a constant one does."""
    numbers = [_decimal(text) for text in (cell, *column) if is_number(text)]
    if not is_number(cell) or len(set(numbers)) < 2 or not all(number.is_finite() for number in numbers):
        return None
    own, *rest = map(float, numbers)
    last_digits = (10.0 ** min(int(number.as_tuple().exponent), 0) for number in numbers)
    own_rounding, *roundings = (digit / 2 + 1e-9 * abs(own) for digit in last_digits)
    rounding = len(rest) * min(roundings)  # a short number among long ones has only dropped its zeros
    return any(abs(own - sum(rest) / count) <= own_rounding + rounding / count for count in (1, len(rest)))


def _sums_up(row: list[str], rows: Iterable[list[str]]) -> bool:
    """Whether a row that is named like a total is one, and not an ear of that name.

    It is if it has gaps that the others lack, or if most of its numbers are their sums or means.
    """
    others = [other for other in rows if not _SUMMARY.fullmatch(other[0]) and not _STATISTIC.fullmatch(other[0])]
    columns = list(zip(row, *others))[1:]
    if any(not cell and column and all(column) for cell, *column in columns):
        return True
    votes = [vote for cell, *column in columns if (vote := _is_sum_or_mean(cell, column)) is not None]
    return sum(votes) > len(votes) / 2


@dataclass(frozen=True)
class Sheet:
    """The filled rows of a file by line number, with cells trimmed and empty margins dropped."""

    rows: dict[int, list[str]]
    delimiter: str
    source: str

    @classmethod
    def parse(cls, text: str, source: str) -> "Sheet":
        def split(text: str, delimiter: str) -> Iterable[tuple[int, list[str]]]:
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            for row in reader:
                cells = [cell.strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                # Beside a number, # starts a name or a spreadsheet's error, not a comment.
                if cells and (not cells[0].startswith(("#", "sep=")) or any(map(is_number, cells[1:]))):
                    yield reader.line_num, cells

        def evidence(delimiter: str) -> tuple[int, int]:
            """The rows that it cuts alike. Decimal commas cut some rows too, but never a header of words."""
            widths = Counter(len(cells) for _, cells in split(text[: 1 << 17], delimiter) if len(cells) > 1)
            return max(widths.values(), default=0), delimiter != ","

        try:
            delimiter = max(",;\t|", key=evidence)
            rows = dict(split(text, delimiter))
        except csv.Error as error:
            raise PinnaError(f"{source} is not CSV ({error}); save it again") from None
        margin = min((next(i for i, cell in enumerate(cells) if cell) for cells in rows.values()), default=0)
        return cls({line: cells[margin:] for line, cells in rows.items()}, delimiter, source)

    @classmethod
    def read(cls, path: Path) -> "Sheet":
        with path.open("rb") as file:
            return cls.parse(decode(file.read(MAX_BYTES + 1), str(path)), str(path))

    @cached_property
    def _decimal_comma(self) -> bool:
        """Whether the file shows that 1,234 means 1.234."""
        numbers = [cell for cells in self.rows.values() for cell in cells if is_number(cell)]
        proof = any("," in cell and not _GROUPED.fullmatch(cell) for cell in numbers)
        return proof or (self.delimiter == ";" and not any("." in cell for cell in numbers))

    def number(self, cell: str, line: int, name: str) -> float:
        place = f"{name} in line {line} of {self.source}"
        if not is_number(cell):
            raise PinnaError(f"{place} is {repr(cell[:40]) if cell else 'empty'}; write a plain number")
        if "," in cell and not self._decimal_comma:
            raise PinnaError(f"{place} is {cell}, whose comma could mark decimals or thousands; write it with a point")
        return float(cell.replace(",", ".").replace("−", "-"))

    def _header_line(self) -> int:
        """The first that is as full as most are. Titles above it are less so, and an index column has no heading."""
        filled = {line: sum(map(bool, cells)) for line, cells in self.rows.items()}
        usual = Counter(reversed(filled.values())).most_common(1)[0][0] if filled else 0
        before = 0
        for line, count in filled.items():
            if count >= usual:
                unnamed_index = before and not self.rows[before][0] and len(self.rows[before]) >= usual
                return before if unnamed_index and any(map(is_number, self.rows[line])) else line
            before = line
        return 0

    def columns(self) -> tuple[list[int], dict[str, list[str]]]:
        """Line numbers and cells under each heading, in lower case.

        The unnamed first column of pandas and R is passed over, unless it holds names, which then serve as `id`.
        """
        top = self._header_line()
        header = self.rows.get(top, [])
        body = {line: cells for line, cells in self.rows.items() if line > top and cells != header}
        if not body or any(map(is_number, header)):
            raise PinnaError(f"{self.source} is neither a pinna file nor a table with a header and rows; give one")
        names = [re.sub(r"\s+", "_", name.lower()) for name in header]
        for name, count in Counter(filter(None, names)).items():
            if count > 1:
                raise PinnaError(f"{self.source} has the column {name!r} twice; remove one")
        padded = {line: cells + [""] * (len(header) - len(cells)) for line, cells in body.items()}
        for line, cells in padded.items():
            if len(cells) > len(header):
                raise PinnaError(f"line {line} of {self.source} has more cells than the header; check its separators")
            if _SUMMARY.fullmatch(cells[0]) and _sums_up(cells, padded.values()):
                raise PinnaError(f"line {line} of {self.source} sums up other rows ({cells[0]}); remove it")
        if _INDEX.fullmatch(names[0]):
            named = "id" not in names and all(row[0] and not row[0].isdigit() for row in padded.values())
            names[0] = "id" if named else ""
        return list(body), {name: list(cells) for name, cells in zip(names, zip(*padded.values())) if name}
