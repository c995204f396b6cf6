from pathlib import Path

import h5py
import pytest

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("command", ["render", "pack", "mesh", "cat", "distance", "stats", "show"])
def test_empty_pipe(shell, command):
    shell.refuses(f"true | pinna {command} -o out.h5", "empty")


@pytest.mark.parametrize("command", ["render --size 8", "mesh", "cat"])
def test_cut_off_pipe(shell, command):
    shell("pinna sample -n 5 | head -c -4 > cut; : > out.h5")
    shell.refuses(f"cat cut | pinna {command} -o new.h5", "cut off")
    shell.refuses(f"cat cut | pinna {command} > out.h5", "cut off")
    assert (shell.folder / "out.h5").stat().st_size == 0


@pytest.mark.parametrize(("command", "remedy"), [("pack", "render"), ("stats", "distance"), ("distance", "predict")])
def test_wrong_kind(shell, command, remedy):
    shell("pinna sample -n 2 -o p.h5")
    shell.refuses(f"pinna {command} p.h5 -o out.h5", f"pinna {remedy}")


@pytest.mark.parametrize(
    ("dataset", "place", "value", "words"),
    [
        ("parameters", (1, 9), float("nan"), ["NaN", "lobulus.start.location.x", "s0-000001"]),
        ("parameters", (0, 9), 500, ["500", "-20 to 20"]),
        ("names", 6, "pose.scael.x", ["unknown parameter", "pose.scale.x"]),
    ],
)
def test_bad_parameters(shell, dataset, place, value, words):
    shell("pinna sample -n 2 -o p.h5")
    with h5py.File(shell.folder / "p.h5", "r+") as file:
        file[dataset][place] = value
    shell.refuses("pinna render p.h5 -o v.h5", *words)


def test_parameters_of_another_rig(shell):
    shell("pinna sample -n 2 -o p.h5")
    with h5py.File(shell.folder / "p.h5", "r+") as file:
        file.attrs["rig"] = "0123"
    shell.refuses("pinna mesh p.h5 -o ears/", "another rig")


def test_network_for_other_cameras(shell, trained):
    shell("pinna sample -n 1 | pinna render --views 3 --size 32 -o v.h5")
    shell.refuses(
        f"pinna predict v.h5 --network {trained}/network.h5 -o p.h5", "other cameras", "--views 9 and --size 32"
    )


def test_full_disk(shell):
    shell("pinna sample -n 20 -o p.h5; pinna render p.h5 -o v.h5")
    for line in ("pinna cat v.h5 -o out.h5", "pinna sample -n 900 -o out.h5", "pinna mesh p.h5 -o ears/"):
        shell.refuses(f"ulimit -f 100; {line}", "cannot write", "make room")
    shell.refuses("pinna sample > /dev/full", "No space left")
    shell.refuses("pinna rig > /dev/full", "No space left")


def test_outputs_are_not_replaced_by_accident(shell):
    shell("pinna sample -n 2 -o p.h5")
    shell.refuses("pinna sample -o p.h5", "--force")
    shell.refuses("pinna render p.h5 -o p.h5 --force", "also an input")
    shell.refuses("pinna render missing.h5 -o v.h5", "missing.h5")
    shell("pinna sample -o p.h5 --force")


def test_piped_data_is_never_ignored(shell, trained):
    shell.refuses(f"cat {trained}/dataset.h5 | pinna train {trained}/dataset.h5 --arch cnn-reg", "stdin")


def test_a_closed_pipe_ends_quietly_and_wrong_usage_is_status_2(shell):
    assert shell.run("pinna sample -n 100000 | head -c 1").stderr == ""
    assert shell.run("pinna render --views 4").returncode == 2


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("show ball.sofa --versus ball.sofa -o a.png", "--versus"),
        ("show views.h5 -n 2 -o a.png", "-n"),
        ("mesh parameters.h5 --format stl -o a.ply", "--format"),
        ("measure parameters.h5 --units m", "--units"),
        ("measure --units m < parameters.h5", "--units"),
        ("show --units m < parameters.h5", "--units"),
        ("pack views.h5 --depth-encoding m -o a.h5", "--depth-encoding"),
        ("distance predictions.h5 --in-order", "--in-order"),
        ("table parameters.h5 --lossy", "--lossy"),
        ("hrtf head.h5 --mesh2hrtf project --resume", "--resume"),
        ("hrtf-distance ball.sofa ball.sofa --directions --uncertainty 1", "--uncertainty"),
        ("sensitivity wind --highest 4000", "--highest"),
        ("sensitivity predictions.h5 --reach 2", "--reach"),
        ("texture --seconds 3", "--seconds"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(shell, line, option):
    result = shell.run(f"ln -s {STORED}/* .; pinna {line}")
    assert result.returncode == 2 and f"Invalid value for {option}" in result.stderr, result.stderr


def test_a_wrong_input_is_called_what_it_is(shell):
    shell("mkdir -p empty project/NumCalc; touch project/parameters.json")
    shell.refuses(f"pinna measure {STORED}/ball.sofa", "is a SOFA file")
    shell.refuses(f"pinna hrtf-distance {STORED}/surface.h5 {STORED}/ball.sofa", "surface", "needs a SOFA file")
    shell.refuses("pinna measure empty", "holds no HDF5 files")
    shell.refuses("pinna show project", "Mesh2HRTF project", "Output2HRTF")
    shell.refuses(f"pinna head {STORED}/meshes.h5 -o a.h5", "holds meshes", "pinna fit")
