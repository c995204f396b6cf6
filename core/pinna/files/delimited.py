"""CSV as programs and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from pinna.errors import PinnaError

MAX_BYTES = 256 << 20
_DELIMITERS = ",;\t|"
_SAMPLE_LETTERS = 1 << 17  # at the start of a file, from which its delimiter is judged

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+−]?\d+)?|[-+−]?(nan|inf)", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_SUMMARY = re.compile(r"((grand |sub)?total|sum|average|mean):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(sd|std?(ev)?|median|min|max|count|n):?", re.IGNORECASE)  # which may stand beside a total
_MISSING = re.compile(r"#?n/?a|", re.IGNORECASE)  # as R and spreadsheets write it
_INDEX = re.compile(r"|unnamed:_0|\.\.\.1")  # the heading of the rows' names in pandas and R
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def decode(data: bytes, source: str) -> str:
    """The text of a table's file. `source` names it in messages."""
    if len(data) > MAX_BYTES:
        raise PinnaError(f"{source} is larger than {MAX_BYTES >> 20} MB of text; use HDF5 for this much")
    not_text = PinnaError(f"{source} is neither a pinna file nor UTF-8 text; if it is a table, save it as CSV UTF-8")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text:
        raise not_text
    if not text.strip():
        raise PinnaError(f"{source} is empty; the command that should have written it failed or never ran")
    return text


def guard(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    """The reverse of `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def is_number(cell: str) -> bool:
    """With a decimal point or comma, and a hyphen or a true minus sign."""
    return bool(_NUMBER.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def _plain_number(cell: str) -> str:
    """A number as Python spells it."""
    return cell.replace(",", ".").replace("−", "-")


def _rounding(number: Decimal) -> float:
    """Half a unit in its last digit."""
    return 10.0 ** min(int(number.as_tuple().exponent), 0) / 2


def _is_sum_or_mean(cell: str, column: list[str]) -> bool | None:
    """Within the rounding of all their last digits. None where the column proves nothing, as a constant one does."""
    if not is_number(cell):
        return None
    numbers = [Decimal(_plain_number(text)) for text in (cell, *column) if is_number(text)]
    if len(set(numbers)) < 2 or not all(number.is_finite() for number in numbers):
        return None
    own, *terms = numbers
    value = float(own)
    total = sum(map(float, terms))
    float_error = 1e-9 * abs(value)
    own_error = _rounding(own) + float_error
    term_error = min(map(_rounding, terms)) + float_error  # a short number among long ones has only dropped its zeros
    is_sum = abs(value - total) <= own_error + len(terms) * term_error
    is_mean = abs(value - total / len(terms)) <= own_error + term_error
    return is_sum or is_mean


def _sums_up(row: list[str], rows: Iterable[list[str]]) -> bool:
    """Whether a row that is named like a total is one, and not an ear of that name.

    It is if it has gaps that the others lack, or if most of its numbers are their sums or means.
    """
    others = [other for other in rows if not _SUMMARY.fullmatch(other[0]) and not _STATISTIC.fullmatch(other[0])]
    _names, *columns = zip(row, *others)
    if any(not cell and column and all(column) for cell, *column in columns):
        return True
    votes = [_is_sum_or_mean(cell, column) for cell, *column in columns]
    return votes.count(True) > votes.count(False)


def _is_comment(cells: list[str]) -> bool:
    """Beside a number, # starts a name or a spreadsheet's error, not a comment."""
    return cells[0].startswith(("#", "sep=")) and not any(map(is_number, cells[1:]))


def _filled_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and the trimmed cells of each row that is neither empty nor a comment."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _is_comment(cells):
            yield reader.line_num, cells


def _delimiter_of(text: str) -> str:
    """The one that cuts most rows alike. Decimal commas cut rows too, so the comma loses a tie."""

    def evidence(delimiter: str) -> tuple[int, bool]:
        rows = _filled_rows(text[:_SAMPLE_LETTERS], delimiter)
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        return max(widths.values(), default=0), delimiter != ","

    return max(_DELIMITERS, key=evidence)


def _indent(cells: list[str]) -> int:
    """The number of empty cells at the start of a filled row."""
    return next(index for index, cell in enumerate(cells) if cell)


@dataclass(frozen=True)
class Sheet:
    """The filled rows of a file by line number, with cells trimmed and empty margins dropped."""

    rows: dict[int, list[str]]
    delimiter: str
    source: str

    @classmethod
    def parse(cls, text: str, source: str) -> Sheet:
        try:
            delimiter = _delimiter_of(text)
            rows = dict(_filled_rows(text, delimiter))
        except csv.Error as error:
            raise PinnaError(f"{source} is not CSV ({error}); save it again") from None
        margin = min(map(_indent, rows.values()), default=0)
        return cls({line: cells[margin:] for line, cells in rows.items()}, delimiter, source)

    @classmethod
    def read(cls, path: Path) -> Sheet:
        with path.open("rb") as file:
            return cls.parse(decode(file.read(MAX_BYTES + 1), str(path)), str(path))

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Whether the file shows that 1,234 means 1.234."""
        numbers = [cell for cells in self.rows.values() for cell in cells if is_number(cell)]
        if any("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in numbers):
            return True
        return self.delimiter == ";" and not any("." in cell for cell in numbers)

    def number(self, cell: str, line: int, name: str) -> float:
        """The value of a cell. Its `line` and its column's `name` are for messages."""
        place = f"{name} in line {line} of {self.source}"
        if not is_number(cell):
            raise PinnaError(f"{place} is {repr(cell[:40]) if cell else 'empty'}; write a plain number")
        if "," in cell and not self._has_decimal_commas:
            raise PinnaError(f"{place} is {cell}, whose comma could mark decimals or thousands; write it with a point")
        return float(_plain_number(cell))

    def _header_line(self) -> int:
        """The first line that is as full as most are, since titles above it are less so. 0 if there are no rows.

        A header whose index column has no heading is one cell less full, and is known by the numbers that follow it.
        """
        if not self.rows:
            return 0
        lines = list(self.rows)
        filled_cells = [sum(map(bool, cells)) for cells in self.rows.values()]
        [(usual, _)] = Counter(reversed(filled_cells)).most_common(1)  # reversed, so that later rows win a tie
        first_full = next(index for index, count in enumerate(filled_cells) if count >= usual)
        if first_full > 0:
            above = self.rows[lines[first_full - 1]]
            has_unnamed_index = not above[0] and len(above) >= usual
            if has_unnamed_index and any(map(is_number, self.rows[lines[first_full]])):
                return lines[first_full - 1]
        return lines[first_full]

    def _names(self, header: list[str]) -> list[str]:
        names = [re.sub(r"\s+", "_", heading.lower()) for heading in header]
        for name, count in Counter(filter(None, names)).items():
            if count > 1:
                raise PinnaError(f"{self.source} has the column {name!r} twice; remove one")
        return names

    def _padded(self, body: dict[int, list[str]], width: int) -> list[list[str]]:
        """The rows, each as wide as the header. Refuses a wider one, and a total."""
        rows = [cells + [""] * (width - len(cells)) for cells in body.values()]
        for line, cells in zip(body, rows):
            if len(cells) > width:
                raise PinnaError(f"line {line} of {self.source} has more cells than the header; check its separators")
            if _SUMMARY.fullmatch(cells[0]) and _sums_up(cells, rows):
                raise PinnaError(f"line {line} of {self.source} sums up other rows ({cells[0]}); remove it")
        return rows

    def columns(self) -> tuple[list[int], dict[str, list[str]]]:
        """Line numbers and cells under each heading, in lower case.

        The unnamed first column of pandas and R is passed over, unless it holds names, which then serve as `id`.
        """
        header_line = self._header_line()
        header = self.rows.get(header_line, [])
        body = {line: cells for line, cells in self.rows.items() if line > header_line and cells != header}
        if not body or any(map(is_number, header)):
            raise PinnaError(f"{self.source} is neither a pinna file nor a table with a header and rows; give one")
        names = self._names(header)
        rows = self._padded(body, len(header))
        if _INDEX.fullmatch(names[0]):
            holds_names = all(cells[0] and not cells[0].isdigit() for cells in rows)
            names[0] = "id" if holds_names and "id" not in names else ""
        return list(body), {name: list(cells) for name, cells in zip(names, zip(*rows)) if name}
