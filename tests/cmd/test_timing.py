"""No result depends on when input arrives, on another run, or on what an earlier run left behind."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile

import pinna

STORED = Path(__file__).parents[1] / "stored"
BALL = f"pinna hrtf {STORED}/head.h5 --keep-mesh --frequencies 200,400 --grid horizontal -o ball.sofa"


def started(shell, line):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(line.split(), cwd=shell.folder, env=shell.environment, **pipes)


def test_listen_waits_for_a_pipe_and_reads_any_redirected_sound(shell, solved):
    listen = f"pinna listen {solved}/me.sofa --azimuth 30 -o"
    shell(f"pinna texture bees --seconds 1 -o a.flac; {listen} named.wav a.flac; {listen} redirected.wav < a.flac")
    with started(shell, f"{listen} late.wav") as process:
        assert "waiting for a sound" in shell.next_message(process)
        process.communicate((shell.folder / "a.flac").read_bytes())
    named, *others = (soundfile.read(shell.folder / f"{name}.wav")[0] for name in ("named", "redirected", "late"))
    assert all(np.array_equal(named, other) for other in others)
    shell.refuses(f"true | {listen} x.wav", "empty", "</dev/null")
    shell(f"echo 1 > list; while read -r n; do {listen} $n.wav --seconds 0.5; done < list")


def test_train_waits_for_a_pipe(shell):
    with started(shell, "pinna train --arch cnn-reg --epochs 1") as process:
        assert "waiting for a dataset" in shell.next_message(process)
        assert b"stored ears" in process.communicate((STORED / "dataset.h5").read_bytes())[1]
    assert process.returncode == 0


@pytest.mark.parametrize("force", ["", "--force"])
def test_of_two_runs_with_one_output_the_later_fails_and_keeps_its_result(shell, force):
    shell("mkfifo slow")
    with started(shell, f"pinna cat slow -o out.h5 {force}") as slow:
        with open(shell.folder / "slow", "wb") as pipe:  # which opens only once that run has checked its output
            shell(f"pinna sample -n 3 -o out.h5 {force}")
            pipe.write((STORED / "parameters.stream").read_bytes())
        said = slow.communicate()[1].decode()
    (kept,) = shell.folder.glob("out.*.h5")
    assert slow.returncode == 1 and kept.name in said
    assert (len(pinna.load(shell.folder / "out.h5")), len(pinna.load(kept))) == (3, 2)


def test_a_file_in_an_output_folder_is_never_an_input(shell):
    shell("pinna sample -n 1 -o p.h5; pinna mesh p.h5 -o ears/; pinna table p.h5 --layout v3 -o ears/ -f")
    before = {path: path.read_bytes() for path in shell.folder.glob("ears/*")}
    shell.refuses("pinna mesh ears/*.ply --side right -o ears/ -f", "also an input")
    shell.refuses("pinna table ears/*.csv --layout v3 -o ears/ -f", "also an input")
    assert {path: path.read_bytes() for path in shell.folder.glob("ears/*")} == before
    shell("pinna render p.h5 --views 1 --size 8 --images shots -o v.h5")
    shell.refuses("pinna distance shots p.h5 -o shots/parameters.csv -f", "also an input")
    shell.refuses("pinna render p.h5 --images out -o out", "two outputs")


def test_force_solves_anew_and_no_solver_continues_another(shell):
    def doubled(solver=None, unfinished=False):
        with h5py.File(shell.folder / "ball.surface.h5", "r+") as file:
            file["part0/pressure"][:] *= 2
            if unfinished:
                file["part0/pressure"][1] = np.nan
            if solver:
                del file["solver"]
                file["solver"] = solver

    def result():
        return pinna.read_sofa(shell.folder / "ball.sofa").values

    shell(BALL)
    true = result()
    doubled()
    shell(f"{BALL} --force")
    assert np.array_equal(result(), true)
    doubled("pinna 9", unfinished=True)
    shell.refuses(f"{BALL} --force --resume", "solver of pinna 9")
    shell("pinna hrtf ball.surface.h5 --grid horizontal -o ball.sofa --force")
    assert result() == pytest.approx(true, abs=1e-3)  # the stored mesh is renumbered, so GMRES ends elsewhere
