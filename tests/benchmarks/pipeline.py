"""Times rendering and distances beside their peers, in CPU time so that the number of cores does not matter.

usage: pipeline.py [EARS] [MESH]...     (default 2000 ears; they take 0.43 MB each in the temporary folder)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import open3d
import point_cloud_utils
from scipy.spatial import cKDTree

import pinna
from pinna.views.cycles import Cycles

PINNA = str(Path(sys.executable).with_name("pinna"))


def cpu_ms(work, items):
    """CPU time for each item: the best of three passes, after one call to warm up."""
    work(items[0])
    passes = []
    for _ in range(3):
        start = time.process_time()
        for item in items:
            work(item)
        passes.append(time.process_time() - start)
    return 1000 * min(passes) / len(items)


def pipeline(*stages):
    """Wall seconds, CPU seconds and each stage's peak MB."""
    start, processes, pipe = time.perf_counter(), [], subprocess.DEVNULL
    for stage in stages:
        last = stage is stages[-1]
        # A fresh shell forks the stage, since a fork of this process would inherit its peak memory.
        command = ["/usr/bin/time", "-f", "%U %S %M", PINNA, *map(str, stage)]
        out = subprocess.DEVNULL if last else subprocess.PIPE
        processes.append(subprocess.Popen(command, stdin=pipe, stdout=out, stderr=subprocess.PIPE, text=True))
        pipe = processes[-1].stdout
    reports = [process.stderr.read() for process in processes]
    assert not any(process.wait() for process in processes), reports
    usage = np.array([report.split()[-3:] for report in reports], float)
    return time.perf_counter() - start, usage[:, :2].sum(), (usage[:, 2] / 1024).round().astype(int).tolist()


def drawing(name, meshes):
    """Open3D gets its rays and its trees for free, and is timed on casting alone."""
    cameras = pinna.Cameras.standard()
    origins, directions = cameras.rays()
    rays = np.concatenate([np.broadcast_to(origins[:, None, None], directions.shape), directions], -1)
    rays, scenes = open3d.core.Tensor(rays.astype(np.float32)), []
    for mesh in meshes[:4]:
        scenes.append(open3d.t.geometry.RaycastingScene(nthreads=1))
        scenes[-1].add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    theirs = cpu_ms(lambda scene: scene.cast_rays(rays, nthreads=1), scenes) / len(cameras)
    ours = cpu_ms(lambda mesh: pinna.rasterise(mesh.vertices, mesh.faces, cameras), meshes) / len(cameras)
    faces = len(meshes[0].faces)
    print(f"draw {name} ({faces:,} faces): {ours:.3f} ms a view, Open3D {theirs:.2f} ms: {theirs / ours:.1f} times")
    return theirs


def cheapest_cycles():
    """Wall and CPU time for each view beyond the first ear's, which leaves Blender's start out."""

    def spent(ears):
        start = time.perf_counter(), sum(os.times()[:4])
        list(Cycles("camera", samples=1, denoise=False, device="cpu").render(pinna.sample(ears)))
        return np.subtract((time.perf_counter(), sum(os.times()[:4])), start)

    return 1000 * (spent(9) - spent(1)) / (8 * 25)


def distances(meshes):
    pairs = list(zip(meshes[::2], meshes[1::2]))
    peers = {
        "pinna": pinna.distance,
        "SciPy": lambda a, b: (cKDTree(a.vertices).query(b.vertices), cKDTree(b.vertices).query(a.vertices)),
        "point-cloud-utils": lambda a, b: point_cloud_utils.hausdorff_distance(a.vertices, b.vertices),
    }
    print(
        "distance, ms a pair:", {name: round(cpu_ms(lambda pair, f=f: f(*pair), pairs), 1) for name, f in peers.items()}
    )


def main():
    ears = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    rig = pinna.template()
    meshes = [
        pinna.Mesh(vertices, rig.faces) for vertices in rig.vertices(next(pinna.sample(40, 99)).rows["parameters"])
    ]
    casting = drawing("sampled ears", meshes)
    for path in sys.argv[2:]:
        drawing(Path(path).name, [pinna.read_mesh(path)] * 4)
    distances(meshes)
    for command in (["--help"], ["sample"]):
        print(f"pinna {command[0]}: {min(pipeline(command)[0] for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        dataset = Path(folder, "dataset.h5")
        wall, cpu, peaks = pipeline(["sample", "-n", ears], ["render"], ["pack", "-o", dataset])
        size, each = dataset.stat().st_size, 1000 * cpu / ears / 25
        print(
            f"sample | render | pack, {ears:,} ears on {os.cpu_count()} cores: {wall:.1f} s, {size / 1e9:.2f} GB,"
            f" peaks {peaks} MB; a view takes {size / ears / 25_000:.1f} kB and {each:.3f} ms,"
            f" 1/{casting / each:.1f} of Open3D's casting"
        )
    theirs, ours = cheapest_cycles(), np.array([1000 * wall / ears / 25, each])
    print(f"Cycles at its cheapest, wall and CPU: {theirs.round(1)} ms a view, {(theirs / ours).round()} times that")


if __name__ == "__main__":
    main()
