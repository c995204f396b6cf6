"""Whatever befalls a command, its inputs and an earlier output stay as they were, and nothing partial is left."""

import os
import signal
import struct
import subprocess
import time
from pathlib import Path

import h5py
import pytest

STORED = Path(__file__).parents[1] / "stored"
EARLIER = b"an earlier result"
# Each command that writes a file, with the name of its output.
WRITERS = {
    "sample": "out.h5",
    f"render {STORED}/parameters.h5 --size 16": "out.h5",
    f"pack {STORED}/views.h5": "out.h5",
    f"train {STORED}/dataset.h5 --arch cnn-reg --epochs 1": "out.h5",
    f"predict {STORED}/views.h5 --no-refine": "out.h5",
    f"mesh {STORED}/fit.h5": "out.ply",
    f"measure {STORED}/parameters.h5": "out.csv",
    f"distance {STORED}/predictions.h5": "out.csv",
    f"stats {STORED}/table.h5": "out.h5",
    f"show {STORED}/views.h5": "out.png",
    f"cat {STORED}/views.h5": "out.h5",
    f"table {STORED}/parameters.h5": "out.csv",
    f"head {STORED}/fit.h5": "out.h5",
    f"hrtf {STORED}/surface.h5": "out.sofa",
    f"hrtf-distance {STORED}/ball.sofa {STORED}/ball.sofa": "out.jsonl",
    "texture fm": "out.wav",
    "sensitivity fm --metric l2 --settings 4 --instances 1": "out.csv",
}
# Dies as `kill -9` would, at the worst moment: when all is written, but not yet in place.
KILLED = "import os, pathlib, pinna_cli.main as m; pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9); m.main()"


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.mark.parametrize("line", WRITERS, ids=lambda line: line.split()[0])
def test_a_full_disk_or_a_kill_loses_nothing(shell, line):
    (shell.folder / WRITERS[line]).write_bytes(EARLIER)
    line = f"{line} -o {WRITERS[line]} --force"
    assert shell.run(f"exec python -c '{KILLED}' {line}").returncode == -9
    assert list(visible(shell.folder).values()) == [EARLIER]
    shell("rm .*.part*")
    result = shell.run(f"exec prlimit --fsize=64 pinna {line}")
    assert result.returncode == 1 and "cannot write" in result.stderr.splitlines()[-1], result.stderr
    assert [path.read_bytes() for path in shell.folder.iterdir()] == [EARLIER]


@pytest.mark.parametrize(
    "line",
    [f"{name} IN" for name in ("render", "pack", "train", "predict", "fit", "mesh", "measure", "distance", "stats")]
    + [f"{name} IN" for name in ("show", "cat", "head", "sensitivity")]
    + [
        "sound-distance IN IN",
        "hrtf-distance IN IN",
        "table IN.csv",
        "hrtf x.h5 --grid IN.sofa",
        "listen x.sofa IN.wav",
    ],
)
def test_an_input_is_never_the_output(shell, line):
    line = line.replace("IN.", "é in.").replace("IN", "é in.h5").replace("é in", "'é in'") + " --arch cnn-reg" * (
        "train" in line
    )
    name = "é in" + line.split("'é in'")[1].split()[0]
    (shell.folder / name).write_bytes(EARLIER)
    shell.refuses(f"pinna {line} -o './{name}' --force", "also an input")
    assert visible(shell.folder) == {name: EARLIER}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_pipeline_leaves_no_file_and_no_process(shell, stop):
    (shell.folder / "out.h5").write_bytes(EARLIER)
    line = "pinna sample -n 1000000 | pinna render --size 16 | pinna pack -o out.h5 --force"
    options = {"cwd": shell.folder, "env": shell.environment, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(["bash", "-c", line], stdin=subprocess.DEVNULL, **options) as run:
        while len(list(shell.folder.iterdir())) < 2:
            assert run.poll() is None
            time.sleep(0.01)
        os.killpg(run.pid, stop)
        assert b"Traceback" not in run.stderr.read()  # which ends only when every stage has
    assert [path.read_bytes() for path in shell.folder.iterdir()] == [EARLIER]


@pytest.mark.parametrize("command", ["predict --no-refine", "head", "hrtf", "measure", "table"])
def test_a_pipe_cut_upstream(shell, command):
    made = f"pinna cat {STORED}/{ {'predict': 'views', 'hrtf': 'head'}.get(command.split()[0], 'fit') }.h5"
    shell.refuses(
        f"{made} | head -c -4 | pinna {command}" + " -o out.h5" * command.startswith(("pre", "head")), "cut off"
    )


@pytest.mark.parametrize(
    "line",
    [
        "texture wind",
        "sample -n 99 | pinna render",
        "sample -n 1 | pinna head 2>/dev/null",
        "sample -n 999 | pinna table",
    ],
)
def test_a_pipe_closed_downstream(shell, line):
    result = shell.run(f"pinna {line} | head -c 1")
    assert (result.returncode, result.stderr) == (141, "")


def claiming(path, source, name, shape, **layout):
    path.write_bytes((STORED / source).read_bytes())
    with h5py.File(path, "r+") as file:
        for each in name.split():
            kind, rest = file[each].dtype, file[each].shape[len(shape) :]
            del file[each]
            file.create_dataset(each, (*shape, *rest), kind, chunks=True, **layout)


def test_sizes_past_the_limits_are_refused_in_little_memory_and_time(shell):
    folder = shell.folder
    claiming(folder / "ears.h5", "parameters.h5", "id parameters", (900_000_000,))
    claiming(folder / "faces.h5", "meshes.h5", "faces", (10**11,))
    claiming(folder / "pixels.h5", "views.h5", "image depth", (10, 1, 10**5, 10**5))
    claiming(folder / "taps.sofa", "ball.sofa", "Data.Real", (180, 2, 10**9))
    (folder / "stream").write_bytes((STORED / "parameters.stream").read_bytes()[:8] + struct.pack("<Q", 1 << 40))
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 4000000000\n" + "".join(
        f"property float {x}\n" for x in "xyz"
    )
    (folder / "claim.ply").write_text(header + "end_header\n")
    with open(folder / "huge.stl", "wb") as file:
        file.truncate(3 << 30)
    for line, words in {
        "cat ears.h5": "never written",
        "show faces.h5": "more than",
        "show pixels.h5": "wrong shape",
        "show taps.sofa": "more than",
        "cat stream": "damaged",
        "show claim.ply": "cut off",
        "fit huge.stl": "larger than",
        "sample -n 2000000000": "1,000,000,000",
        f"render {STORED}/parameters.h5 --size 100000": "1024",
        "texture wind --seconds 1e9": "600 s",
    }.items():
        shell.refuses(f"prlimit --data={1 << 30} --cpu=20 pinna {line}", words)


def test_links_to_other_files_are_not_followed(shell):
    for name, dataset in (("parameters.h5", "parameters"), ("ball.sofa", "Data.Imag")):
        (shell.folder / name).write_bytes((STORED / name).read_bytes())
        with h5py.File(shell.folder / name, "r+") as file:
            del file[dataset]
            file[dataset] = h5py.ExternalLink(STORED / name, dataset)
        shell.refuses(f"pinna show {name}", dataset)


def test_names_stay_text_and_stay_inside(shell):
    (shell.folder / "é ars.csv").write_text('id,tragus.scale\n../../up,1\n"=1+1",1.1\n\x1b[31m[bold]$x^$,0.9\n')
    shell("mkdir -p 'ä b'; pinna mesh 'é ars.csv' -o 'ä b/ears/'; pinna show 'é ars.csv' -o 'ä b/é.png'")
    assert (
        len(list(shell.folder.glob("ä b/ears/*.ply")))
        == 3
        == len(list(shell.folder.parent.glob(f"{shell.folder.name}/**/*.ply")))
    )
    assert "\n'=1+1," in shell("pinna measure 'é ars.csv'")
    shell("pinna measure 'é ars.csv' >> log")
    assert "\\x1b[31m[bold]" in (shell.folder / "log").read_text()


@pytest.mark.parametrize("name", ["parameters.stream", "views.h5"])
def test_a_damaged_heap_does_not_hang(shell, name):
    data = bytearray((STORED / name).read_bytes())
    first = data.index(b"GCOL") + 16
    data[first : first + 16] = bytes(16)
    (shell.folder / name).write_bytes(data)
    shell.refuses(f"prlimit --cpu=20 pinna cat {name}", "damaged")
