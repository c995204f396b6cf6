import json
import re
import shutil
import signal
import subprocess
import time
from dataclasses import replace

import h5py
import numpy as np
import pytest
import soundfile
from PIL import Image

import pinna

QUICK = "--highest 2500 --taps 128 --fineness 0.6"


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_new_grid_needs_no_new_solve(shell, solved):
    (shell.folder / "grid.csv").write_text("Azimuth;Elevation;Radius\n90;0;1,5\n-90;0;1,5\n")
    assert "solves" not in shell.run(f"pinna hrtf {solved}/me.surface.h5 --grid grid.csv -o two.sofa").stderr
    (row, *_) = rows(shell(f"pinna hrtf-distance two.sofa {solved}/me.sofa --highest 2500 --json"))
    assert row["lsd"] < 1e-3 and pinna.read_sofa(shell.folder / "two.sofa").itd()[0] > 500
    shell.refuses(f"pinna hrtf {solved}/me.surface.h5 --radius 0.05", "in the head")
    assert "lsd" in shell(f"pinna hrtf-distance {solved}/me.sofa {solved}/me.sofa --directions | pinna stats")


def test_a_new_rate_or_length_needs_no_new_solve(shell, solved):
    for options, rate, taps in (("--rate 96000", 96000, 512), ("--taps 300", 48000, 300)):
        line = f"pinna hrtf {solved}/me.surface.h5 --grid median {options} -o new.sofa --force"
        assert "solves" not in shell.run(line).stderr
        new = pinna.read_sofa(shell.folder / "new.sofa")
        assert (new.rate, new.values.shape[2]) == (rate, taps)
        (row, *_) = rows(shell(f"pinna hrtf-distance new.sofa {solved}/me.sofa --json"))
        assert row["lsd"] < 0.2
    assert "--rate and --taps" in shell.run(f"pinna hrtf {solved}/me.surface.h5 --highest 9000").stderr
    shell.refuses(f"pinna hrtf {solved}/me.surface.h5 --rate 8000", "44100 to 192000")


def test_regions_absorb(shell, solved):
    line = f"pinna hrtf {solved}/head.h5 --frequencies 2000 --fineness 0.6 --ear left --grid median"
    shell(f"{line} --admittance hair=0.5,1000 --admittance skin=0.01")
    assert '[["skin", 0.01, 0.0], ["hair", 0.5, 1000.0], ["clothes", 0.3, 0.0]]' in shell("pinna show hrtf.surface.h5")
    shell.refuses(f"{line} --admittance fur=1 --force", "skin, hair")
    assert "numbers" in shell.run(f"{line} --admittance hair --force").stderr
    shell.refuses(f"{line} --admittance hair=1 --mesh2hrtf project", "rigid")


def test_a_map_takes_a_head_and_a_band(shell, solved):
    peaks = rows(shell(f"pinna sensitivity {solved}/head.h5 --band 2000,2200 --json --plot map.png"))
    assert peaks[0]["change"] > peaks[-1]["change"] > 0 and (shell.folder / "map.png").exists()
    shell.refuses(f"pinna sensitivity {solved}/head.h5", "--band")
    assert "nothing with --band" in shell.run(f"pinna sensitivity {solved}/head.h5 --band 4000,8000 -n 2").stderr


def test_the_file_is_what_players_expect(shell, solved):
    with h5py.File(solved / "me.sofa") as file:
        assert file.attrs["SOFAConventions"] == b"SimpleFreeFieldHRIR" and not file["Data.Delay"][()].any()
        assert file["Data.IR"].shape == (2034, 2, 128) and file["ReceiverPosition"][0, 1, 0] == pytest.approx(0.067)
    assert "pinna sample -n 1" in shell(f"pinna show {solved}/me.sofa -o maps.png")
    assert np.asarray(Image.open(shell.folder / "maps.png").convert("L")).std() > 10
    assert re.search(r"solves +(\d+) of \1\n", shell(f"pinna show {solved}/me.surface.h5"))


@pytest.mark.skipif(not shutil.which("mysofa2json"), reason="libmysofa's tools are not installed")
def test_libmysofa_accepts_it(shell, solved):
    assert json.loads(shell(f"mysofa2json -c {solved}/me.sofa"))["Dimensions"]["M"] == 2034


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_solve_ends_with_the_same_result(shell, solved, stop):
    # With saves at every step, the first one shows that the run is under way.
    eager = "import pinna.solver.resuming as s, pinna_cli.main as m; s.SAVE_SECONDS = 0; m.main()"
    line = f"hrtf {solved}/head.h5 {QUICK} -o me.sofa"
    with subprocess.Popen(["python", "-c", eager, *line.split()], cwd=shell.folder, env=shell.environment) as process:
        while not (shell.folder / "me.surface.h5").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode in (130, -9) and not (shell.folder / "me.sofa").exists()
    shell.refuses(f"pinna {line} --speed 340", "other options")
    assert "solves in me.surface.h5" in shell.run(f"pinna {line}").stderr
    again, whole = (pinna.read_sofa(folder / "me.sofa").values for folder in (shell.folder, solved))
    assert np.array_equal(again, whole)


def test_a_mesh_file_in_metres_and_its_project(shell):
    shell("python -c \"import trimesh; trimesh.creation.icosphere(3, 0.09).export('ball.stl')\"")
    given = "ball.stl --keep-mesh --frequencies 500,1000 --grid horizontal"
    shell.refuses(f"pinna hrtf {given} --microphone 0,0.09,0", "--units")
    shell.refuses(f"pinna hrtf {given} --units m", "--microphone")
    shell.refuses(f"pinna hrtf {given} --units m --microphone 0,0.09,0 --ear right", "left side")
    shell(f"pinna hrtf {given} --units m --microphone 0,-0.09,0")
    found = pinna.read_sofa(shell.folder / "hrtf.sofa")
    assert found.sides == ("right",) and np.abs(found.values[:, 0, 1]).argmax() in range(130, 141)

    shell(f"pinna hrtf {given} --units m --microphone 0,90,0 --microphone 0,-90,0 --mesh2hrtf project")
    project = shell.folder / "project"
    nodes, elements = (
        np.loadtxt(project / f"ObjectMeshes/Reference/{n}.txt", skiprows=1) for n in ("Nodes", "Elements")
    )
    source = int((project / "NumCalc/source_2/NC.inp").read_text().split("ELEM ")[1].split()[0])
    assert nodes[elements[source, 1:4].astype(int), 1:].mean(0) == pytest.approx([0, -0.09, 0], abs=0.01)
    assert json.loads((project / "parameters.json").read_text())["frequencies"] == [500, 1000]


def test_listening_has_a_side_and_never_clips(shell, solved):
    shell("pinna texture fm --set carrier=1 -o loud.flac")
    shell(f"pinna listen {solved}/me.sofa loud.flac --azimuth 80 -o left.wav")
    shell(f"pinna texture bees | pinna listen {solved}/me.sofa --path 90,0:-90,0 -o moving.wav")
    (left, _), (moving, _) = (soundfile.read(shell.folder / name) for name in ("left.wav", "moving.wav"))
    assert 0.8 < np.abs(left).max() < 0.9 and left[:, 0].std() > 1.2 * left[:, 1].std() and len(moving) < 100_000
    assert np.diff(moving[:20000].std(0)) < 0 < np.diff(moving[-20000:].std(0))
    shell.refuses(f"pinna listen {solved}/me.sofa loud.flac --gain 20 -o x.wav", "would clip")


def test_two_hrtfs_get_the_same_gain(shell, solved):
    own = pinna.read_sofa(solved / "me.sofa")
    pinna.write_sofa(shell.folder / "loud.sofa", replace(own, values=10 * own.values))
    shell(f"pinna listen {solved}/me.sofa drums --seconds 1 --same-gain-as loud.sofa -o a.wav")
    shell(f"pinna listen loud.sofa drums --seconds 1 --same-gain-as {solved}/me.sofa -o b.wav")
    a, b = (soundfile.read(shell.folder / name)[0] for name in ("a.wav", "b.wav"))
    assert b == pytest.approx(10 * a, abs=1e-5)
