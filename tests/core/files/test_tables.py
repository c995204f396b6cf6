import io

import numpy as np
import pytest

import pinna
from pinna.files import tables

ROWS = [{"id": "=1+1", "mean": 0.5, "rms": 1.234}, {"id": "007", "mean": 0.25, "rms": 2.0}]


def read(text):
    return list(tables.read_table(io.BufferedReader(io.BytesIO(text.encode()))).each_row())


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
    made = pinna.Table.of([{"id": "a", "itd": 1.0}, *[{"id": "b"}] * 5000])
    assert made.rows["itd"][0] == 1 and np.isnan(made.rows["itd"][1:]).all()


@pytest.mark.parametrize(
    "text",
    [
        ",id,mean\n0,a,0.5\n1,b,NA\n",
        '"","id","mean"\n"1","a",0.5\n"2","b",NA\n',
        '"","mean"\n"a",0.5\n"b",\n',
        "Unnamed: 0,id,mean\n0,a,0.5\n1,b,#N/A\n",
    ],
)
def test_the_index_column_and_the_blanks_of_pandas_and_r(text):
    first, second = read(text)
    assert first == {"id": "a", "mean": 0.5} and second["id"] == "b" and np.isnan(second["mean"])


def test_an_index_is_no_id():
    assert read(",mean\n0,0.5\n1,0.25\n") == [{"id": "", "mean": 0.5}, {"id": "", "mean": 0.25}]


def test_an_ear_may_be_called_mean_but_a_row_of_means_is_refused():
    assert len(read("id,rms\nmean,0.7\n")) == 1 and len(read("id,rms,n\na,1.2,1\nb,2.1,1\nmean,0.7,1\n")) == 3
    for last in ("Mean,1.7,x", "total,5,x", "total,9,", "Total,5,x\nAverage,1.67,x", "SD,0.6,x\nMean,1.7,x"):
        with pytest.raises(pinna.PinnaError, match="sums up"):
            read(f"id,rms,versus\na,1,x\nb,2,x\nc,2,x\n{last}\n")
