import io

import numpy as np
import pytest

import pinna

ROWS = [{"id": "=1+1", "mean": 0.5, "rms": 1.234}, {"id": "007", "mean": 0.25, "rms": 2.0}]


def read(text):
    return list(pinna.load(io.BufferedReader(io.BytesIO(text.encode()))).each_row())


def test_csv_and_json_round_trip_and_text_stays_text():
    pinna.write_table(csv := io.StringIO(), pinna.Table.of(ROWS))
    pinna.write_table(json := io.StringIO(), pinna.Table.of(ROWS), format="jsonl")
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
    assert pinna.load(path).rows["id"].tolist() == ["#1", "#2"]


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


def aligned(*tables):
    pinna.write_table(text := io.StringIO(), *map(pinna.Table.of, tables), format="aligned")
    return text.getvalue().splitlines()


def test_aligned_tables_line_up_whatever_their_text():
    rows = [{"id": "耳朵", "mean": 0.5, "sd": 0.01}, {"id": "[bold]:smile:\x1b", "mean": 1234.0, "note": "a  b" * 99}]
    assert aligned(rows, [{"p": 0.0}]) == [
        "id                 mean ± sd         note",
        "耳朵               0.5000 ± 0.01000",
        "[bold]:smile:\\x1b  1234              " + "a  b" * 99,
        "",
        "p",
        "< 1e-300",
    ]


def test_several_tables_share_one_header(tmp_path):
    tables = pinna.Table.of([{"group": "a", "n": 2}]), pinna.Table.of([{"group": "b", "t": 0.5}])
    for name in ("both.csv", "both.jsonl", "both.h5"):
        pinna.write_table(tmp_path / name, *tables)
        columns = pinna.load(tmp_path / name).columns
        assert columns["group"].tolist() == ["a", "b"]
        assert np.array_equal([columns["n"], columns["t"]], [[2, np.nan], [np.nan, 0.5]], equal_nan=True)
    assert (tmp_path / "both.csv").read_text() == "group,n,t\na,2,\nb,,0.5\n"
