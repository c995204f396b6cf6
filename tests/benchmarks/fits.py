"""Scores `fit` on real ears: clean, in random poses, and as a poor five-view capture would see them.

usage: fits.py DATA [clean] [capture] [poses] | fits.py DATA unseen

DATA has ears/aligned/*.ply, people/hutubs/*_left.ply and the judge, tools/score_fit.py.
"""

import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from igl.predicates import find_self_intersections
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import pinna

DIRECTIONS = (90, 0), (45, 0), (135, 0), (90, 50), (90, -50)
FIVE_VIEWS = pinna.Cameras(np.array([(azimuth, elevation, 200, 39.6) for azimuth, elevation in DIRECTIONS]), 512)
VISIBLE_MM = 0.4  # between a point's depth and that of its pixel
NOISE_MM = 0.3
OUTLIER_SHARE = 0.05
POSES = 20
SAME_SCORE_MM = 0.05
CUT_MM = 9  # outside the pinna, as the aligned ears are cut


def visible(mesh, points):
    """Which points of a mesh one of the five cameras sees."""
    depth = pinna.millimetres(pinna.rasterise(mesh.vertices, mesh.faces, FIVE_VIEWS)[1])
    last_pixel = FIVE_VIEWS.size - 1
    seen = np.zeros(len(points), bool)
    for view, (matrix, focal) in enumerate(zip(FIVE_VIEWS.matrices, FIVE_VIEWS.focal)):
        x, y, z = (points @ matrix[:, :3].T + matrix[:, 3]).T
        row, column = np.rint(focal * np.array([y, x]) / z + last_pixel / 2).astype(int).clip(0, last_pixel)
        seen |= np.abs(depth[view, row, column] - z) < VISIBLE_MM
    return seen


def captured_cloud(mesh, random):
    """20,000 points less the hidden ones, with noise, and with outliers strewn through their box."""
    points = trimesh.sample.sample_surface(trimesh.Trimesh(mesh.vertices, mesh.faces), 20_000, seed=1)[0]
    points = points[visible(mesh, points)]
    outliers = random.uniform(points.min(0) - 5, points.max(0) + 5, (int(OUTLIER_SHARE * len(points)), 3))
    noisy = points + random.normal(0, NOISE_MM, points.shape)
    return pinna.Mesh(np.vstack([noisy, outliers]), np.empty((0, 3), int))


def captured_mesh(mesh, random):
    """The mesh less its hidden faces, with noise, and with some of its vertices thrown about 5 mm off."""
    kept = trimesh.Trimesh(mesh.vertices, mesh.faces[visible(mesh, mesh.centres)])
    spread = np.where(random.random((len(kept.vertices), 1)) < OUTLIER_SHARE, 3, NOISE_MM)
    return pinna.Mesh(kept.vertices + spread * random.normal(size=kept.vertices.shape), np.array(kept.faces))


def fitted(scan, **options):
    """The fit, its mesh on the scan, and the same without detail."""
    (fit,) = pinna.fit(scan, **options)
    record = pinna.fit_batch([fit], scan, "ear")
    detailed, bare = (pinna.Mesh(m.vertices[0], m.faces) for m in pinna.mesh([record, replace(record, detail=None)]))
    return fit, detailed, bare


def score(shape, ear):
    from score_fit import score

    return score(trimesh.Trimesh(shape.vertices, shape.faces), trimesh.Trimesh(ear.vertices, ear.faces))


def intersections(shape):
    """The number of pairs of faces that cut each other."""
    return len(find_self_intersections(np.ascontiguousarray(shape.vertices), shape.faces.astype(np.int64))[1])


def unseen(data):
    """HUTUBS's left ears, which tuned nothing. Like the others, each is cut outside the pinna and centred."""
    rig = pinna.template()
    on_pinna = rig.region_names[rig.regions] != "scalp"
    found = []
    for path in sorted(data.glob("people/hutubs/*_left.ply")):
        scan = pinna.read_mesh(path)
        try:
            fit, detailed, bare = fitted(scan)
        except pinna.PinnaError as error:
            print(path.stem, error)
            continue
        side_view = detailed.vertices[on_pinna][:, [0, 2]]
        near = cKDTree(side_view).query(scan.vertices[:, [0, 2]])[0] < CUT_MM
        canal = fit.transform[:3, 3]
        ear = pinna.Mesh(scan.vertices - canal, scan.faces[near[scan.faces].all(1)])
        centred = (pinna.Mesh(shape.vertices - canal, shape.faces) for shape in (detailed, bare))
        found.append([score(shape, ear)["rms_mm"] for shape in centred])
        print(path.stem, "with detail and without:", np.round(found[-1], 2), flush=True)
    mean, median, worst = (summary(found, 0).round(2) for summary in (np.mean, np.median, np.max))
    print(f"{len(found)} ears: mean {mean}, median {median}, at most {worst} mm RMS")


def accuracy(label, scan, ear):
    """Of a fit to a scan of an ear."""
    start = time.perf_counter()
    try:
        fit, *shapes = fitted(scan)
    except pinna.PinnaError as error:
        print(label, error)
        return
    seconds = time.perf_counter() - start
    detailed, bare = (score(shape, ear) for shape in shapes)
    print(
        f"{label}: {bare['rms_mm']:.3f} mm, {bare['within_1mm']:.1%} within 1 mm; with detail"
        f" {detailed['rms_mm']:.3f} mm; {sum(map(intersections, shapes))} self-intersections,"
        f" {fit.coverage:.0%} covered, {seconds:.1f} s",
        flush=True,
    )


def poses(label, ear, random):
    """How the score changes when the ear is turned, moved and, half of the time, mirrored."""
    turns = Rotation.random(POSES, random).as_matrix() * random.choice([-1, 1], (POSES, 1, 1))
    scores = []
    for turn in [np.eye(3), *turns]:
        offset = random.uniform(-500, 500, 3)
        scan = pinna.Mesh(ear.vertices @ turn.T + offset, ear.faces)
        if np.linalg.det(turn) < 0:
            scan = scan.inverted()
        shape = fitted(scan, detail=False)[1]
        scores.append(score(pinna.Mesh((shape.vertices - offset) @ turn, shape.faces), ear)["rms_mm"])
    changes = np.abs(np.array(scores[1:]) - scores[0])
    same = np.sum(changes < SAME_SCORE_MM)
    print(f"{label}: {same} of {POSES} within {SAME_SCORE_MM} mm, at most {changes.max():.3f}", flush=True)


def main():
    data = Path(sys.argv[1])
    parts = sys.argv[2:] or ["clean", "capture", "poses"]
    sys.path.insert(0, str(data / "tools"))
    warnings.simplefilter("ignore", pinna.PinnaWarning)
    if "unseen" in parts:
        return unseen(data)
    for path in sorted(data.glob("ears/aligned/*.ply")):
        ear = pinna.read_mesh(path)
        random = np.random.default_rng(0)
        if "clean" in parts:
            accuracy(f"{path.stem} clean", ear, ear)
        if "capture" in parts:
            accuracy(f"{path.stem} cloud", captured_cloud(ear, random), ear)
            accuracy(f"{path.stem} mesh", captured_mesh(ear, random), ear)
        if "poses" in parts:
            poses(f"{path.stem} poses", ear, random)


if __name__ == "__main__":
    main()
