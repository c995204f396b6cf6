from dataclasses import replace

import numpy as np
import OpenEXR
import pytest
from PIL import Image, PngImagePlugin

import pinna
from pinna.data.joining import join
from pinna.exchange.folder_writing import write_folder
from pinna.exchange.folders import holds_views, read_folder
from pinna.files.pictures import depth_channel, read_exr, read_png


@pytest.fixture(scope="module")
def views():
    return join(list(pinna.render(pinna.sample(2), pinna.Cameras.standard(3, 64))))


def read(folder, *options):
    return join(list(read_folder(folder, *options)))


def test_our_folders_round_trip_exactly(views, tmp_path):
    assert pinna.write_views(str(tmp_path / "views"), views) == 2
    back = read(tmp_path / "views")
    assert all(np.array_equal(back.rows[name], views.rows[name]) for name in views.rows)
    assert (back.rig, back.cameras) == (views.rig, views.cameras)


def test_images_without_depth_round_trip(views, tmp_path):
    pinna.write_views(tmp_path, replace(views, depth=None).parts(1))
    back = read(tmp_path)
    assert back.depth is None and np.array_equal(back.image, views.image)


def test_what_cannot_be_one_folder_leaves_none(views, tmp_path):
    other_cameras = pinna.render(pinna.sample(1, seed=1), pinna.Cameras.standard(1, 16))
    for batches, words in [([], "no views"), (pinna.sample(1), "rendered views"), ([views, *other_cameras], "cameras")]:
        with pytest.raises(pinna.PinnaError, match=words):
            pinna.write_views(tmp_path / "views", batches)
    assert not any(tmp_path.iterdir())


def test_missing_and_misfit_views_are_named(views, tmp_path):
    list(write_folder(tmp_path, [views]))
    (tmp_path / "s0-000001/view_02.exr").unlink()
    with pytest.raises(pinna.PinnaError, match=r"s0-000001.*view 2 as EXR"):
        read(tmp_path)
    Image.new("L", (64, 60)).save(tmp_path / "s0-000000/view_01.png")
    with pytest.raises(pinna.PinnaError, match=r"view_01.png is 64 × 60"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a/0.png", True),
        ("a/0.png a/ear.ply a/ear.csv", True),
        ("0.exr a.h5 b.h5", True),
        ("cameras.json a/0.png a.h5", True),
        ("plot.png a.h5", False),
        ("a.csv", False),
        ("a.ply", False),
        (".hidden/0.png notes.txt", False),
        ("", False),
    ],
)
def test_folders_of_views_are_told_from_others(tmp_path, names, expected):
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert holds_views(tmp_path) is expected


def test_a_mesh2hrtf_project_is_neither(tmp_path):
    (tmp_path / "parameters.json").touch()
    (tmp_path / "NumCalc").mkdir()
    with pytest.raises(pinna.PinnaError, match="Mesh2HRTF project"):
        holds_views(tmp_path)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("far", [200, 250, None])
@pytest.mark.parametrize(
    ("channels", "kind"), [("Z", "f4"), ("V", "f2"), ("Y", "f4"), (["depth.V"], "f4"), ("RGB", "f2")]
)
def test_bezierppm_folders(views, tmp_path, far, channels, kind):
    true = pinna.millimetres(np.asarray(views.depth))
    for ear in range(2):
        for view, number in enumerate((2, 12, 23)):
            z = np.nan_to_num(true[ear, view], nan=1e10)
            values = (1 - z / far if far else z).astype(kind)
            OpenEXR.File({}, dict.fromkeys(channels, values)).write(str(tmp_path / f"ear{ear}_{number}.exr"))
            Image.fromarray(np.asarray(views.image)[ear, view]).convert("RGBA").save(
                tmp_path / f"ear{ear}_{number}.png"
            )
    back = read(tmp_path, None, (notes := []).append)
    assert back.id.tolist() == ["ear0", "ear1"] and back.cameras == views.cameras and back.rig == ""
    assert np.array_equal(back.image, views.image)
    np.testing.assert_allclose(pinna.millimetres(np.asarray(back.depth)), true, atol=0.07 if kind == "f2" else 0.004)
    assert {200: "v1", 250: "v3", None: "mm"}[far] + " depth" in notes[0]


def test_srgb_and_sixteen_bits_become_linear_bytes(tmp_path):
    (info := PngImagePlugin.PngInfo()).add(b"sRGB", b"\0")
    Image.new("L", (8, 8), 188).save(tmp_path / "a.png", pnginfo=info)
    Image.new("I;16", (8, 8), 128 * 257).save(tmp_path / "b.png")
    assert read_png(tmp_path / "a.png")[0, 0] == read_png(tmp_path / "b.png")[0, 0] == 128


@pytest.mark.parametrize(
    ("name", "shape", "low", "high"),
    [
        ("y_half", (800, 800), 0.0018, 18),
        ("rgb_half", (800, 800), 0, 1),
        ("rgb_half_z_float", (155, 178), 0.102, 0.8879),
        ("tiled_z_float", (197, 217), 0, 1),
        ("blender_v_float", (48, 64), 9.578, 1e10),
        ("blender_rgba_float", (48, 64), 9.578, 1e10),
        ("blender_layer_v_float", (48, 64), 9.578, 1e10),
    ],
)
def test_other_programs_exr(data, name, shape, low, high):
    path = data / f"formats/{name}.exr"
    channels = read_exr(path)
    values = channels["G"] if name == "rgb_half" else depth_channel(channels, path)
    assert values.shape == shape and (values.min(), values.max()) == pytest.approx((low, high), rel=2e-3, abs=1e-4)
