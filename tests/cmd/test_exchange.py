import json
import sys

import numpy as np

import pinna

SMALL = "--views 9 --size 32"


def test_tables_and_folders_go_through_the_stages(shell, trained):
    shell(f"pinna sample -n 3 | pinna table | pinna render {SMALL} --images shots -o v.h5; pinna pack shots -o d.h5")
    assert np.array_equal(
        pinna.load(shell.folder / "d.h5").rows["depth"], pinna.load(shell.folder / "v.h5").rows["depth"]
    )
    scores = shell(f"pinna predict shots --network {trained}/network.h5 -o p.h5; pinna distance p.h5 --json")
    assert len(scores.splitlines()) == 3
    assert "leaves out" in shell.run("pinna table p.h5 -o p.csv").stderr
    shell("pinna table p.csv --layout v3 -o v3/")
    assert (
        json.loads(shell("pinna distance v3/s0-000001.csv p.h5 --json --in-order").splitlines()[0])["id"] == "s0-000001"
    )
    assert "parameters" in shell("pinna show v3/s0-000001.csv")


def test_a_foreign_table_needs_its_rig_and_unit(shell):
    (shell.folder / "v1.csv").write_text("Location_Tragus-End_Z,0.5\n")
    shell.refuses("pinna mesh v1.csv -o ear.ply", "--rig")
    shell.refuses("pinna mesh v1.csv -o ear.ply --rig builtin", "--units")
    shell("pinna mesh v1.csv -o ear.ply --rig builtin --units mm")


def test_cycles_keeps_the_pipe_clean(shell, blend):
    assert "views" in shell("pinna sample -n 2 | pinna render --engine cycles --views 3 --size 32 | pinna show")


def test_an_ear_goes_to_blender_and_back(shell, blend):
    assert shell("pinna sample -n 1 -o p.h5; pinna rig p.h5 -o posed.blend") == ""
    assert json.loads(shell("pinna distance posed.blend p.h5 --json"))["hausdorff"] < 1e-3
    assert len(shell("pinna rig --json").splitlines()) == 144


def test_every_stage_takes_another_rig(shell, other_blend):
    rig = f"--rig {other_blend}"
    shell(f"pinna sample -n 25 --vary all {rig} -o p.h5; pinna render p.h5 {SMALL} {rig} | pinna pack -o d.h5")
    shell(f"pinna train d.h5 --arch cnn-reg --epochs 1 {rig}")
    shell(f"pinna predict d.h5 --network network.h5 {rig} --no-refine -o out.h5")
    assert len(shell(f"pinna distance out.h5 {rig} --json").splitlines()) == 5
    shell(f"pinna mesh out.h5 {rig} -o ears/; pinna show out.h5 {rig} -o ears.png")
    shell.refuses("pinna mesh p.h5 -o m.h5", "another rig", "--rig")


def test_without_blender_it_says_how_to_install_it(shell):
    shell.refuses("PINNA_BLENDER_PYTHON=absent pinna rig -o ear.blend", "no absent", "make blender")
    shell.refuses(f"PINNA_BLENDER_PYTHON={sys.executable} pinna rig -o ear.blend", "Blender cannot start", "bpy")
