import json

import numpy as np
import pytest
import trimesh

import pinna


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_fit_lies_on_its_scan_and_goes_through_the_other_stages(shell, rig):
    right = pinna.Mesh(rig.rest * 1.05, rig.faces).mirrored()
    pinna.write_mesh(shell.folder / "scan.stl", pinna.Mesh(right.vertices[:, [1, 2, 0]] / 10 + 7, right.faces))
    said = shell.run("pinna fit scan.stl -o fit.h5 --plot fit.png").stderr
    assert all(words in said for words in ("in cm", "right ear", "mm RMS", "ASSUMED", "--rotation and --flare"))
    assert (shell.folder / "fit.png").exists()
    shell("pinna mesh fit.h5 -o on_scan.ply; pinna mesh fit.h5 --frame ear -o ours.ply; pinna mesh fit.h5 -o m.h5")
    for shape in ("on_scan.ply", "fit.h5", "m.h5"):
        assert rows(shell(f"pinna distance {shape} scan.stl --units cm --surface --json"))[0]["mean"] < 0.05
    assert pinna.distance(pinna.read_mesh(shell.folder / "ours.ply"), right)["mean"] < 0.4
    (measures,) = rows(shell("pinna measure fit.h5 --json"))
    assert measures["seating"] == "assumed"
    assert measures["d5"] == pytest.approx(1.05 * pinna.measure(rig.rest)["d5"], abs=0.3)
    shell("pinna render fit.h5 --views 1 -o a.h5; pinna render m.h5 --views 1 -o b.h5; pinna show fit.h5 -o ear.png")
    a, b = (np.asarray(pinna.load(shell.folder / name).rows["image"]).astype(int) for name in ("a.h5", "b.h5"))
    assert a.mean() > 10 and np.abs(a - b).mean() < 0.01
    assert "detail" in shell.run("pinna table fit.h5 -o fit.csv").stderr
    shell.refuses("pinna mesh fit.h5 --side left -o left.ply", "no left ear")

    assert "restored by up to" in said
    shell("pinna mesh fit.h5 --restored --frame ear -o restored.ply")
    assert 1 < rows(shell("pinna distance restored.ply ours.ply --json"))[0]["hausdorff"] < 8
    shell("pinna head fit.h5 -o restored-head.ply; pinna head fit.h5 --as-scanned --shoulder-width 400 -o bust.ply")
    assert np.ptp(pinna.read_mesh(shell.folder / "bust.ply").vertices[:, 1]) == pytest.approx(400, abs=1)
    shell.refuses("pinna head fit.h5 --shoulder-drop 20 -o bad.h5", "drop is 20")
    shell.refuses("pinna mesh m.h5 --restored -o bad.ply", "no restoration", "--restored")


def test_a_head_gives_two_outward_ears(shell, data):
    shell(f"pinna fit {data}/ears/raw/example_head_max_f_16_kHz.ply --no-detail -o fit.h5; pinna mesh fit.h5 -o ears/")
    left, right = (trimesh.load_mesh(path) for path in sorted((shell.folder / "ears").iterdir()))
    assert left.centroid[1] > 60 > -60 > right.centroid[1]
    assert left.face_normals[:, 1].mean() > 0.2 > -0.2 > right.face_normals[:, 1].mean()
    shell.refuses("pinna mesh fit.h5 -o ear.ply", "--side")


def test_predict_refines_by_default_and_reports_both_errors(shell, trained):
    shell("pinna sample -n 3 --seed 9 | pinna render --views 9 --size 32 -o v.h5")
    for row in rows(shell(f"pinna predict v.h5 --network {trained}/network.h5 | pinna distance --json")):
        assert row["hausdorff"] < 0.1 < row["unrefined_hausdorff"]


def test_without_depth_it_says_that_it_did_not_refine(shell):
    shell("pinna sample -n 1 | pinna render --views 1 --size 16 --images shots -o v.h5; rm shots/*/*.exr")
    shell("pinna train --arch cnn-reg --no-depth --views 1 --size 16 --ears 4 --epochs 1")
    assert "did not refine" in shell.run("pinna predict shots --network network.h5 -o p.h5").stderr


def test_measure_follows_the_pose(shell):
    (shell.folder / "ears.csv").write_text("id,pose.rotation.y,pose.rotation.z\nplain,0,0\nback,-10,0\nout,0,-10\n")
    plain, back, out = rows(shell("pinna measure ears.csv --json"))
    assert back["rotation"] - plain["rotation"] == pytest.approx(10, abs=0.01)
    assert back["d5"] == pytest.approx(plain["d5"])
    assert out["flare"] - plain["flare"] == pytest.approx(10, abs=1.5)


def test_our_export_fits_and_refines_through_blender(shell, blend, trained):
    shell("pinna sample -n 1 -o p.h5; pinna mesh p.h5 -o scan.ply; pinna render p.h5 --views 9 --size 32 -o v.h5")
    line = f"pinna predict v.h5 --network {trained}/network.h5 --rig {blend} | pinna distance --json"
    assert rows(shell(line))[0]["hausdorff"] < 0.1
    line = f"pinna fit scan.ply --no-detail --rig {blend} | pinna distance - scan.ply --surface --json"
    assert rows(shell(line))[0]["mean"] < 0.1


def test_each_fit_names_its_own_scan_alone_and_a_glb_comes_back_in_metres(shell, rig):
    pinna.write_mesh(shell.folder / "anna.glb", pinna.Mesh(rig.rest, rig.faces))
    (shell.folder / "bert.xyz").write_text("0 0 0\n")
    assert "anna.glb to be in m," in shell.run("pinna fit ./bert.xyz anna.glb --no-detail -o fits/").stderr
    (step,) = pinna.load(shell.folder / "fits/anna.h5").history
    assert json.loads(step)["command"] == "pinna fit anna.glb --no-detail -o fits/"
    for name in ("ear.glb", "ear.ply"):
        (row,) = rows(shell(f"pinna mesh fits/anna.h5 -o {name}; pinna distance {name} anna.glb --surface --json"))
        assert 1e-4 < row["mean"] < 0.05
