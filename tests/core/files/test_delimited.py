import pytest

import pinna
from pinna.files.delimited import Sheet


def numbers(text):
    sheet = Sheet.parse(text, "table.csv")
    lines, cells = sheet.columns()
    return [sheet.number(cell, line, "x") for cell, line in zip(cells["x"], lines)]


def test_decimal_commas_and_true_minus_signs_are_read():
    assert numbers("id;x\na;−1,5\nb;2,5e−1\nc;1,234") == [-1.5, 0.25, 1.234]


def test_a_total_is_known_in_that_spelling_too():
    with pytest.raises(pinna.PinnaError, match=r"line 4 .* sums up"):
        numbers("id;x\na;−1,5\nb;0,25\nTotal;−1,25")


@pytest.mark.parametrize("sign", ["", "-", "−"])
def test_a_comma_that_may_mark_thousands_is_refused(sign):
    with pytest.raises(pinna.PinnaError, match="decimals or thousands"):
        numbers(f"id\tx\na\t{sign}1,234\nb\t2")
