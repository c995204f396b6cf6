"""Times pinna beside its peers, in CPU time so that the number of cores does not matter.

usage: peers.py [MESH]...
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import open3d
import point_cloud_utils
import recipes
import torch
from scipy.spatial import cKDTree
from timm.models.swin_transformer_v2 import SwinTransformerV2

import pinna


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


def compare(work, ours, peer, theirs):
    print(f"| {work} | {ours:.3g} ms | {peer}: {theirs:,.4g} ms | {theirs / ours:.1f} |", flush=True)


def drawing(name, meshes):
    """Open3D gets its rays and its trees for free, and is timed on casting alone."""
    cameras = pinna.Cameras.standard()
    origins, directions = cameras.rays()
    rays = np.concatenate([np.broadcast_to(origins[:, None, None], directions.shape), directions], -1)
    rays = open3d.core.Tensor(rays.astype(np.float32))
    scenes = []
    for mesh in meshes[:4]:
        scenes.append(open3d.t.geometry.RaycastingScene(nthreads=1))
        scenes[-1].add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    theirs = cpu_ms(lambda scene: scene.cast_rays(rays, nthreads=1), scenes) / len(cameras)
    ours = cpu_ms(lambda mesh: pinna.rasterise(mesh.vertices, mesh.faces, cameras), meshes) / len(cameras)
    compare(f"a view of {name}, {len(meshes[0].faces):,} faces", ours, "Open3D", theirs)


def cpu_seconds_with_children():
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def cheapest_cycles():
    """CPU time for each view beyond the first ear's, which leaves Blender's start out."""

    def spent(ears):
        start = cpu_seconds_with_children()
        list(pinna.render(pinna.sample(ears), device="cpu", engine=pinna.Cycles("camera", samples=1, denoise=False)))
        return cpu_seconds_with_children() - start

    return 1000 * (spent(9) - spent(1)) / (8 * 25)


def distances():
    """Over a prediction run. The peers get the vertices for free, and find the Hausdorff distance alone."""
    predictions = list(pinna.predict(pinna.render(pinna.sample(64, 99), pinna.Cameras.standard(3, 48)), refine=False))
    rig = pinna.template()
    pairs = [
        (rig.vertices(scored), rig.vertices(target))
        for batch in predictions
        for answer, target in zip(batch.parameters, batch.target)
        for scored in (answer, pinna.DEFAULT)  # `score` also scores the template
    ]
    peers = {
        "SciPy": lambda a, b: (cKDTree(a).query(b), cKDTree(b).query(a)),
        "point-cloud-utils": point_cloud_utils.hausdorff_distance,
    }
    ours = cpu_ms(pinna.score, [predictions]) / len(pairs)
    for name, peer in peers.items():
        compare("distance, a pair", ours, name, cpu_ms(lambda pair, peer=peer: peer(*pair), pairs[:40]))


def swin_training(ours):
    x = torch.randn(2, 50, 256, 256)
    stock = SwinTransformerV2(256, 4, 50, 54, embed_dim=96, depths=(2, 3, 2), num_heads=(32, 64, 128), window_size=8)

    def step(layers, bfloat16=False):
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            answer = layers(x)
        answer.float().square().mean().backward()

    theirs = cpu_ms(step, [stock]) / len(x)
    compare("Swin-XT training in float32, an ear", cpu_ms(step, [ours]) / len(x), "timm", theirs)
    features = torch.cpu.get_capabilities()
    by_default = partial(step, bfloat16=bool(features.get("avx512_bf16") or features.get("amx_bf16")))
    compare("Swin-XT training as by default, an ear", cpu_ms(by_default, [ours]) / len(x), "timm", theirs)


def prediction_ms(network, views):
    return cpu_ms(lambda some: list(pinna.predict(some, network, refine=False)), [views]) / sum(map(len, views))


def networks():
    swin = pinna.Network.of(pinna.train(arch="swin-xt", epochs=1, ears=2, device="cpu"))
    swin_training(swin.body.layers)
    views = list(pinna.render(pinna.sample(200, 99)))
    ours = prediction_ms(pinna.Network.shipped(), views)
    theirs = prediction_ms(swin, [views[0].take(slice(8))])
    compare("the shipped network's prediction, an ear", ours, "our Swin-XT", theirs)


def sounds():
    layers = recipes.layers()
    for seconds in (2, 20):
        clips = [pinna.texture(name, seconds=seconds, rate=16000) for name in ("wind", "drums")]
        direct = {
            "gm": ("torch", lambda clip: recipes.grams(clip.samples[0], layers)),
            "cpm": ("SciPy", lambda clip: recipes.statistics(clip.samples[0], clip.rate)),
        }
        for metric, (name, recipe) in direct.items():
            compare(
                f"{metric}, a clip of {seconds} s",
                cpu_ms(pinna.Metrics([metric]).features, clips),
                name,
                cpu_ms(recipe, clips),
            )


def main(paths=()):
    torch.set_num_threads(1)
    rig = pinna.template()
    ears = rig.vertices(next(pinna.sample(40, 99)).parameters)
    drawing("sampled ears", [pinna.Mesh(vertices, rig.faces) for vertices in ears])
    for path in paths:
        drawing(Path(path).name, [pinna.read_mesh(path)] * 4)
    whole = cpu_ms(lambda n: sum(map(len, pinna.pack(pinna.render(pinna.sample(n))))), [100]) / 2500
    compare("sample, render and pack, a view", whole, "Cycles at its cheapest", cheapest_cycles())
    distances()
    networks()
    sounds()


if __name__ == "__main__":
    main(sys.argv[1:])
