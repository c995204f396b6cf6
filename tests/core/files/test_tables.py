import io

import numpy as np
import pytest

import pinna
from pinna.files import tables

ROWS = [{"id": "=1+1", "mean": 0.5, "rms": 1.234}, {"id": "007", "mean": 0.25, "rms": 2.0}]


def read(text):
    return list(tables.rows_of(tables.read_table(io.BufferedReader(io.BytesIO(text.encode())))))


def test_csv_and_json_round_trip_and_text_stays_text():
    tables.write_csv(csv := io.StringIO(), ROWS[0], ROWS)
    tables.write_json(json := io.StringIO(), ROWS)
    assert read(csv.getvalue()) == read(json.getvalue()) == ROWS
    assert "\n'=1+1," in csv.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffID;Mean;RMS\r\n'=1+1;0,5;1,234\r\n;;\r\n007;0,25;2\r\n",
        'Run of May,,\n\nid, mean, rms\n\'=1+1,"0,5","1,234"\nid,mean,rms\n007,"0,25",2\n',
        "\tid\tmean\trms\t\n\t'=1+1\t5E-1\t1.234\t\n\t007\t.25\t2\t\n",
    ],
)
def test_tables_as_spreadsheets_save_them(text):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('id,mean\na,"1,234"\nb,0.5', "line 2.*comma"),
        ("id,mean\na,1\nb,oops", "line 3.*oops"),
        ("1,2\n3,4", "header"),
        ("", "empty"),
    ],
)
def test_unclear_tables_say_why(text, words):
    with pytest.raises(pinna.PinnaError, match=words):
        read(text)


def test_a_hash_beside_numbers_is_data_not_a_comment(tmp_path):
    (path := tmp_path / "scores.csv").write_text("# made by hand, roughly\nid,mean\n#1,0.5\n#2,0.25\n")
    assert tables.read_table(path).rows["id"].tolist() == ["#1", "#2"]


def test_a_column_may_be_missing_from_thousands_of_rows():
    made = tables.table([{"id": "a", "itd": 1.0}, *[{"id": "b"}] * 5000])
    assert made.rows["itd"][0] == 1 and np.isnan(made.rows["itd"][1:]).all()
