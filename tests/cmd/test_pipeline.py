import json
import os
import pty
import signal
import subprocess
from contextlib import suppress

import h5py
import numpy as np
import pytest
from PIL import Image

import pinna

SMALL = "--views 3 --size 32"
TINY = "--arch cnn-reg --views 1 --size 16 --ears 64"


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_pipes_files_and_redirection_give_the_same_dataset(shell):
    shell(f"pinna sample -n 30 | pinna render {SMALL} | pinna pack > piped.h5")
    shell(f"pinna sample -n 30 -o p.h5; cat p.h5 | pinna render {SMALL} | cat > stream; pinna cat stream -o v.h5")
    shell("pinna pack -o files.h5 < v.h5")
    with h5py.File(shell.folder / "piped.h5") as piped, h5py.File(shell.folder / "files.h5") as files:
        assert all(np.array_equal(piped[name], files[name]) for name in files)
        assert [json.loads(step)["command"].split()[1] for step in piped.attrs["history"]] == [
            "sample",
            "render",
            "pack",
        ]


def test_a_terminal_gets_a_default_file_and_no_binary(shell):
    ours, theirs = pty.openpty()
    options = {"cwd": shell.folder, "env": shell.environment, "stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen("pinna sample | pinna render", shell=True, **options)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # which is how Linux ends a terminal's output
        while more := os.read(ours, 4096):
            shown += more
    assert process.wait() == 0 and b"wrote 100 ears to views.h5" in shown and b"HDF" not in shown
    assert pinna.load(shell.folder / "views.h5").rows["depth"].shape == (100, 25, 256, 256)


@pytest.mark.parametrize("redirection", [">> log 2> messages", "> log 2>&1"])
def test_a_log_is_treated_like_a_terminal(shell, redirection):
    shell(f"pinna sample {redirection}")
    assert (shell.folder / "parameters.h5").exists() and (shell.folder / "log").stat().st_size < 100


def test_a_trained_network_beats_the_template(shell, trained):
    shell(f"pinna predict {trained}/dataset.h5 --network {trained}/network.h5 --no-refine -o p.h5")
    shell("pinna distance p.h5 -o t.h5 --error-mesh worst.ply")
    found = rows(shell("pinna distance p.h5 | pinna stats --json"))
    assert found == rows(shell("pinna stats t.h5 --json"))
    template, network = (row for row in found if row["metric"] == "mean" and "n" in row)
    assert network["n"] == 120 and network["group"].startswith("cnn-reg") and network["mean"] < template["mean"]
    assert all(row["p"] < 0.001 for row in found if row.get("test") == "paired" and row["metric"] == "mean")
    for name in ("p.h5", "t.h5", "worst.ply", trained / "network.h5", trained / "dataset.h5"):
        assert "kind" in shell(f"pinna show {name} -o picture.png --force")
        assert np.asarray(Image.open(shell.folder / "picture.png").convert("L")).std() > 10
    assert "pinna sample -n 600" in shell("pinna show t.h5")


def test_meshes_as_files_folders_and_right_ears(shell):
    shell("pinna sample -n 3 -o p.h5; pinna mesh p.h5 -o ears/ --format stl; pinna mesh p.h5 -o m.h5")
    shell("pinna sample -n 1 | pinna mesh -o left.ply; pinna sample -n 1 | pinna mesh --side right -o right.obj")
    left, right = (pinna.read_mesh(shell.folder / name) for name in ("left.ply", "right.obj"))
    assert pinna.distance(left.mirrored(), right)["hausdorff"] < 1e-4
    assert rows(shell("pinna distance ears/s0-000000.stl left.ply --json"))[0]["hausdorff"] < 1e-4
    assert [row["hausdorff"] for row in rows(shell("pinna distance p.h5 m.h5 --json"))] == [0, 0, 0]
    shell.refuses("pinna mesh p.h5 -o one.ply", "several", "DIR/")


def test_real_ears_render_and_measure(shell, data):
    ears = data / "ears/aligned"
    assert "berlin_L" in shell(f"pinna render {ears}/berlin_L.ply | pinna show")
    near, nearer = (
        rows(shell(f"pinna distance {ears}/berlin_L.ply {ears}/hoover.ply --json {o}"))[0] for o in ("", "--surface")
    )
    assert 0.5 < nearer["chamfer"] < near["chamfer"] < 5
    shell.refuses(f"pinna render {data}/ears/raw/berlin_head.ply -o v.h5", "pinna fit")


def test_training_takes_piped_data_without_being_told(shell):
    shell(f"pinna sample -n 30 | pinna render {SMALL} | pinna pack | cat > stream")
    shell("cat stream | pinna train --arch swin-xt --epochs 1 --no-depth")
    assert "3 views of 32 px, without depth" in shell("pinna show network.h5")


def test_an_empty_file_on_stdin_is_no_stray_data_and_no_dataset(shell):
    shell(f"touch empty; pinna train {TINY} --epochs 1 --holes 0.1 < empty")
    network = pinna.load(shell.folder / "network.h5")
    assert json.loads(network.recipe)["holes"] == 0.1 and "pinna train --arch" in network.history[-1]
    shell.refuses("pinna train --arch cnn-reg -o other.h5 < empty", "is empty")


def test_interrupted_training_resumes_to_the_same_network(shell):
    shell(f"pinna train {TINY} --epochs 6 -o whole.h5")
    command = f"pinna train {TINY} --epochs 6".split()
    options = {"cwd": shell.folder, "env": shell.environment, "stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **options) as process:
        said = [shell.next_message(process) for _ in range(3)]
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 143
    assert "full recipe" in said[1] and "left" in said[2] and not (shell.folder / "network.h5").exists()
    shell.refuses(f"pinna train {TINY}", "--resume")
    shell("pinna train --resume")
    assert pinna.load(shell.folder / "network.h5").rows["id"] == pinna.load(shell.folder / "whole.h5").rows["id"]


@pytest.mark.parametrize(
    ("line", "unwanted"), [("--help", "numpy"), ("sample -o p.h5", "numba"), ("render e.h5 -o v.h5", "torch")]
)
def test_commands_import_only_what_they_need(shell, line, unwanted):
    shell("pinna sample -n 1 -o e.h5")
    imported = {entry.split()[-1] for entry in shell.run(f"PYTHONPROFILEIMPORTTIME=1 pinna {line}").stderr.splitlines()}
    assert "typer" in imported and unwanted not in imported
