"""Scores `fit` on real ears: clean, in random poses, and as a poor five-view capture would see them.

usage: fits.py DATA [clean] [capture] [poses] | fits.py DATA unseen

DATA has ears/aligned/*.ply, people/hutubs/*_left.ply and the judge, tools/score_fit.py.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import pinna
from pinna.data.cameras import Cameras
from pinna.data.meshes import each_mesh
from pinna.fitting.scans import fit_batch
from pinna.fitting.skin import skin_of

FIVE_VIEWS = Cameras(
    np.array([(az, el, 200, 39.6) for az, el in ((90, 0), (45, 0), (135, 0), (90, 50), (90, -50))]), 512
)


def visible(mesh, points):
    """Which points of a mesh one of the five cameras sees."""
    depth, seen = (
        pinna.millimetres(pinna.rasterise(mesh.vertices, mesh.faces, FIVE_VIEWS)[1]),
        np.zeros(len(points), bool),
    )
    for view, (matrix, focal) in enumerate(zip(FIVE_VIEWS.matrices, FIVE_VIEWS.focal)):
        x, y, z = (points @ matrix[:, :3].T + matrix[:, 3]).T
        row, column = np.rint(focal * np.array([y, x]) / z + 255.5).astype(int).clip(0, 511)
        seen |= np.abs(depth[view, row, column] - z) < 0.4
    return seen


def captured_cloud(mesh, random):
    """20,000 points less the hidden ones, with 0.3 mm of noise, and 5 % more strewn through their box."""
    points = trimesh.sample.sample_surface(trimesh.Trimesh(mesh.vertices, mesh.faces), 20_000, seed=1)[0]
    points = points[visible(mesh, points)]
    outliers = random.uniform(points.min(0) - 5, points.max(0) + 5, (len(points) // 20, 3))
    return pinna.Mesh(np.vstack([points + random.normal(0, 0.3, points.shape), outliers]), np.empty((0, 3), int))


def captured_mesh(mesh, random):
    """The mesh less its hidden faces, with 0.3 mm of noise, and 5 % of its vertices thrown about 5 mm off."""
    kept = trimesh.Trimesh(mesh.vertices, mesh.faces[visible(mesh, mesh.vertices[mesh.faces].mean(1))])
    spread = np.where(random.random((len(kept.vertices), 1)) < 0.05, 3, 0.3)
    return pinna.Mesh(kept.vertices + spread * random.normal(size=kept.vertices.shape), np.array(kept.faces))


def fitted(scan, **options):
    """The fit, its mesh on the scan, and the same without detail."""
    (fit,) = pinna.fit(scan, **options)
    batch = fit_batch([fit], scan, "ear")
    bare = replace(batch, detail=None)
    return fit, *(shape for _, shape in each_mesh(pinna.mesh([batch, bare])))


def unseen(data, score):
    """HUTUBS's left ears, which tuned nothing. Like the others, each is cut 9 mm outside the pinna and centred."""
    rig, found = pinna.template(), []
    for path in sorted(data.glob("people/hutubs/*_left.ply")):
        scan = pinna.read_mesh(path)
        try:
            fit, *shapes = fitted(scan)
        except pinna.PinnaError as error:
            print(path.stem, error)
            continue
        outline = shapes[0].vertices[rig.region_names[rig.regions] != "scalp", ::2]
        near, canal = cKDTree(outline).query(scan.vertices[:, ::2])[0] < 9, fit.transform[:3, 3]
        ear = trimesh.Trimesh(scan.vertices - canal, scan.faces[near[scan.faces].all(1)])
        found.append([score(trimesh.Trimesh(s.vertices - canal, s.faces), ear)["rms_mm"] for s in shapes])
        print(path.stem, "with detail and without:", np.round(found[-1], 2), flush=True)
    mean, median, worst = (summary(found, 0).round(2) for summary in (np.mean, np.median, np.max))
    print(f"{len(found)} ears: mean {mean}, median {median}, at most {worst} mm RMS")


def main():
    data, parts = Path(sys.argv[1]), sys.argv[2:] or ["clean", "capture", "poses"]
    sys.path.insert(0, str(data / "tools"))
    from score_fit import score

    if "unseen" in parts:
        return unseen(data, score)
    for path in sorted(data.glob("ears/aligned/*.ply")):
        ear, random = pinna.read_mesh(path), np.random.default_rng(0)

        def judge(vertices, faces, ear=ear):
            return score(trimesh.Trimesh(vertices, faces), trimesh.Trimesh(ear.vertices, ear.faces))

        scans = {"clean": ear} if "clean" in parts else {}
        if "capture" in parts:
            scans |= {"cloud": captured_cloud(ear, random), "mesh": captured_mesh(ear, random)}
        for name, scan in scans.items():
            start = time.perf_counter()
            try:
                fit, *shapes = fitted(scan)
            except pinna.PinnaError as error:
                print(path.stem, name, error)
                continue
            seconds, (detailed, bare) = time.perf_counter() - start, (judge(s.vertices, s.faces) for s in shapes)
            faults = sum(len(skin_of(pinna.template()).faults(shape.vertices)) for shape in shapes)
            print(
                f"{path.stem} {name}: {bare['rms_mm']:.3f} mm, {bare['within_1mm']:.1%} within 1 mm; with detail"
                f" {detailed['rms_mm']:.3f} mm; {faults} faults, {fit.coverage:.0%} covered, {seconds:.1f} s",
                flush=True,
            )
        if "poses" in parts:
            results = []
            for turn in [np.eye(3), *(Rotation.random(20, random).as_matrix() * random.choice([-1, 1], (20, 1, 1)))]:
                offset, faces = random.uniform(-500, 500, 3), ear.faces[:, :: int(np.sign(np.linalg.det(turn)))]
                shape = fitted(pinna.Mesh(ear.vertices @ turn.T + offset, faces), detail=False)[1]
                results.append(judge((shape.vertices - offset) @ turn, shape.faces)["rms_mm"])
            changes = np.abs(np.array(results[1:]) - results[0])
            print(
                f"{path.stem} poses: {np.sum(changes < 0.05)} of 20 within 0.05 mm, at most {changes.max():.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
