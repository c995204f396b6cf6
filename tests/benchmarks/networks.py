"""Scores the shipped network before and after refinement, and measures what more views buy.

usage: networks.py flaws [EARS] | beyond | views [EPOCHS] | real DATA

DATA has ears/aligned/*.ply and tools/score_fit.py.
"""

import sys
import time
from pathlib import Path

import numpy as np
import trimesh

import pinna
from pinna import Cameras, Flaws
from pinna.data.parameters import GROUPS, HIGH, LOCATIONS, LOW, NAMES, REACH
from pinna.files.meshes import mesh_batch
from pinna.learning.examples import Rendered
from pinna.learning.recipe import Recipe
from pinna.learning.training import Training
from pinna.metrics.scoring import prediction_pairs, score

CASES = {
    "exact": {},
    "128 px": {"cameras": Cameras.standard(25, 128)},
    "64 px": {"cameras": Cameras.standard(25, 64)},
    "9 views": {"cameras": Cameras.standard(9)},
    "3 views": {"cameras": Cameras.standard(3)},
    "1 view": {"cameras": Cameras.standard(1)},
    "--jitter 1": {"flaws": Flaws(jitter=1)},
    "--distance-error 0.1": {"flaws": Flaws(distance_error=0.1)},
    "--depth-noise 0.3": {"flaws": Flaws(depth_noise=0.3)},
    "--holes 0.3": {"flaws": Flaws(holes=0.3)},
    "all four flaws": {"flaws": Flaws(1, 0.1, 0, 0.3, 0.3)},
    "--vary all": {"vary": ["all"]},
}


def scored(ears, network, refine, vary=("location",), **rendering):
    views = list(pinna.render(pinna.sample(ears, seed=77, vary=vary), **rendering))
    start = time.process_time()
    answers = list(pinna.predict(views, network, refine=refine))
    seconds = (time.process_time() - start) / ears
    return [rows[0] for _, rows in score(prediction_pairs(answers))], seconds


def figures(rows, prefix=""):
    return " / ".join(f"{np.mean([row[prefix + key] for row in rows]):.3f}" for key in ("hausdorff", "mean", "median"))


def flaws(ears=20):
    network = pinna.Network.shipped()
    scored(1, network, True, vary=["all"])
    for name, case in CASES.items():
        rows, seconds = scored(int(ears), network, True, **case)
        poor = sum(row["poor"] for row in rows)
        print(f"{name}: {figures(rows, 'unrefined_')}, refined {figures(rows)}, {seconds:.2f} CPU s, {poor:g} poor")


def beyond():
    """The refined error of ears off the study's task: each other parameter moved alone, and wider draws of all."""
    random, others = np.random.default_rng(31), np.flatnonzero(~LOCATIONS)
    cases = {}
    for ranges in (0.01, 0.1, 0.5, 2.5, 6):
        ears = next(pinna.sample(len(others), int(100 * ranges))).rows["parameters"]
        signs = np.where(LOW[others] == 0, 1, random.choice([-1, 1], len(others)))
        ears[np.arange(len(others)), others] += ranges * signs * REACH[others]
        cases[f"one parameter by {ranges:g} ranges"] = [
            pinna.parameter_batch(np.take(NAMES, others), ears.clip(LOW, HIGH))
        ]
    for vary, spread in ((GROUPS, 1), (GROUPS, 2), (["all"], 1), (["all"], 1.5)):
        cases[f"{' '.join(vary)} at a spread of {spread:g}"] = pinna.sample(50, 32, vary, spread)
    for name, ears in cases.items():
        rows = [rows[0] for _, rows in score(prediction_pairs(pinna.predict(pinna.render(ears))))]
        errors = np.array([row["hausdorff"] for row in rows])
        over = f"{np.sum(errors > 0.01)} of {len(rows)} over 0.01"
        print(f"{name}: Hausdorff {errors.mean():.4f}, at most {errors.max():.4f}; {over}")


def views(epochs=5):
    for count in (1, 3, 9, 25):
        for depth in (True, False):
            recipe = Recipe("cascade", int(epochs), learning_rate=0.01, depth=depth, ears=1600, views=count)
            training = Training(Rendered(recipe), recipe)
            list(training.steps())
            rows, _ = scored(100, pinna.Network.of(training.result()), False, cameras=Cameras.standard(count))
            print(f"{count} views, {'with' if depth else 'without'} depth: {figures(rows)}")


def real(data):
    sys.path.append(f"{data}/tools")
    from score_fit import score as judge

    rig, network, found = pinna.template(), pinna.Network.shipped(), []
    for path in sorted(Path(data, "ears/aligned").glob("*.ply")):
        start = time.process_time()
        (answer,) = pinna.predict(pinna.render([mesh_batch(path)]), network)
        seconds = time.process_time() - start
        shapes = [trimesh.Trimesh(rig.vertices(answer.rows[row][0]), rig.faces) for row in ("unrefined", "parameters")]
        found.append([judge(shape, trimesh.load_mesh(path))["rms_mm"] for shape in shapes])
        print(
            path.stem, np.round(found[-1], 2), f"mm RMS, residual {answer.rows['residual'][0]:.2f}, {seconds:.1f} CPU s"
        )
    print("mean", np.mean(found, 0).round(3))


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    {"flaws": flaws, "beyond": beyond, "views": views, "real": real}[sys.argv[1]](*sys.argv[2:])
