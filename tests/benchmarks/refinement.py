"""Scores refinement on the study's task, with exact depth, noisy depth, and cameras at the wrong distance.

usage: refinement.py NETWORK [EARS]
"""

import sys
import time
from dataclasses import replace

import numpy as np

import pinna
from pinna.files.batch import join
from pinna.files.packed import Packed
from pinna.metrics.scoring import prediction_pairs, score
from pinna.views.cameras import stored_depth


def cases(ears, cameras):
    random = np.random.default_rng(0)
    views = join(list(pinna.render(pinna.sample(ears, seed=77), cameras)))
    yield "exact", views
    noisy = [
        stored_depth(pinna.millimetres(depth) + random.normal(0, 0.3, depth.shape)) for depth in views.rows["depth"]
    ]
    yield "0.3 mm of noise", replace(views, rows={**views.rows, "depth": Packed.of(np.array(noisy))})
    for name, factors in (
        ("all 10 % further", 1.1),
        ("all 10 % nearer", 0.9),
        ("each off by up to 10 %", random.uniform(0.9, 1.1, len(cameras))),
    ):
        positions = cameras.positions.copy()
        positions[:, 2] *= factors
        moved = join(list(pinna.render(pinna.sample(ears, seed=77), pinna.Cameras(positions, cameras.size))))
        yield f"cameras {name}", replace(moved, shared=views.shared)


def main():
    network = pinna.Network.of(pinna.load(sys.argv[1]))
    ears = int(sys.argv[2]) if len(sys.argv) > 2 else 100
    list(pinna.predict(pinna.render(pinna.sample(1), network.cameras), network))
    for name, views in cases(ears, network.cameras):
        start = time.perf_counter()
        answers = list(pinna.predict([views], network))
        seconds = (time.perf_counter() - start) / ears
        rows = [rows[0] for _, rows in score(prediction_pairs(answers))]
        before, after = np.array([(row["unrefined_hausdorff"], row["hausdorff"]) for row in rows]).T
        print(
            f"{name}: Hausdorff {before.mean():.3f} mm, refined {after.mean():.4f} "
            f"(worst {after.max():.4f}), {seconds:.2f} s an ear",
            flush=True,
        )


if __name__ == "__main__":
    main()
