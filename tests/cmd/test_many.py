"""`measure`, `cat` and `show` take many files or a folder."""

import csv
import re
from pathlib import Path

import pytest
from PIL import Image

import pinna

STORED = Path(__file__).parents[1] / "stored"
IDS = ["lone-left", "lone-right", "a-left", "a-right", "b-left", "b-right"]


@pytest.fixture
def fits(shell):
    """A folder as `fit -o fits/` leaves it, with a file for each scan."""
    (shell.folder / "fits").mkdir()
    for number, ears in enumerate(pinna.load(STORED / "fits.h5").parts(2)):
        pinna.write(shell.folder / f"fits/{number}.h5", ears)


def test_a_folder_its_files_and_their_join_give_one_table(shell, fits):
    table = shell("pinna measure fits")
    assert [row["id"] for row in csv.DictReader(table.splitlines())] == IDS
    assert shell("pinna measure fits/*.h5") == shell("pinna cat fits | pinna measure") == table
    shell("pinna cat fits -o all.h5")
    assert [head is not None for head in pinna.load(shell.folder / "all.h5").head] == [False] * 2 + [True] * 4
    assert re.search("scanned heads +2", shell("pinna show all.h5"))


def test_show_describes_each_and_draws_the_first_ears_of_all(shell, fits):
    text = shell("pinna show fits -n 3 -o ears.png")
    assert [part.splitlines()[0] for part in text.split("\n\n")] == [f"fits/{number}.h5" for number in range(3)]
    width, height = Image.open(shell.folder / "ears.png").size
    assert width == 3 * height
    assert "SOFA" in shell(f"pinna show fits/0.h5 {STORED}/ball.sofa")
    shell.refuses(f"pinna show fits/0.h5 {STORED}/ball.sofa -o both.png", "of one input")


def test_a_file_that_is_read_from_a_folder_is_never_the_output(shell, fits):
    shell.refuses("pinna cat fits -o fits/1.h5 --force", "also an input")
    shell("pinna measure fits -o fits/measures.csv && pinna measure fits -o fits/measures.csv --force")
