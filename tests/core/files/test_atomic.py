import pytest

import pinna
from pinna.files.atomic import new_file, new_folder, reserve


def texts(folder):
    return sorted(path.read_text() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("replacing", [False, True])
def test_a_file_that_came_meanwhile_stays_and_so_does_ours(tmp_path, replacing):
    target = tmp_path / "out.txt"
    if replacing:
        target.write_text("an earlier one")
    reserve(target)
    target.write_text("theirs")
    with pytest.raises(pinna.PinnaError, match="another run wrote"), new_file(target) as part:
        part.write_text("ours")
    assert target.read_text() == "theirs" and texts(tmp_path) == ["ours", "theirs"]


def test_a_run_may_save_again_and_again(tmp_path):
    reserve(target := tmp_path / "out.txt")
    for text in ("first", "second"):
        with new_file(target) as part:
            part.write_text(text)
    assert texts(tmp_path) == ["second"]


def test_two_runs_share_a_folder_but_not_a_file_in_it(tmp_path):
    def write(*names):
        with new_folder(tmp_path / "out") as part:
            for name in names:
                (part / name).write_text(f"our {name}")

    reserve(tmp_path / "out")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a").write_text("their a")
    write("b")
    with pytest.raises(pinna.PinnaError, match="another run wrote"):
        write("a", "c")
    assert texts(tmp_path) == ["our a", "our b", "our c", "their a"] and not (tmp_path / "out/c").exists()
