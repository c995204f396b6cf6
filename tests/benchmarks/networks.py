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

GROUPS = "location", "rotation", "scale", "shape", "pose"
EXACT_MM = 0.01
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
    """The columns of the answers' scores, and the CPU seconds that an answer took."""
    views = list(pinna.render(pinna.sample(ears, seed=77, vary=vary), **rendering))
    start = time.process_time()
    answers = list(pinna.predict(views, network, refine=refine))
    seconds = (time.process_time() - start) / ears
    return pinna.score(answers).columns, seconds


def figures(scores, prefix=""):
    return " / ".join(f"{scores[prefix + name].mean():.3f}" for name in ("hausdorff", "mean", "median"))


def flaws(ears=20):
    network = pinna.Network.shipped()
    scored(1, network, True, vary=["all"])  # to warm up
    for name, case in CASES.items():
        scores, seconds = scored(int(ears), network, True, **case)
        unrefined = figures(scores, "unrefined_")
        print(f"{name}: {unrefined}, refined {figures(scores)}, {seconds:.2f} CPU s, {scores['poor'].sum():g} poor")


def moved_alone(ranges, random):
    """An ear of the study's for each parameter that is no location, with that one moved by so many of its ranges."""
    table = pinna.parameter_table().columns
    others = np.flatnonzero(table["group"] != "location")
    ears = next(pinna.sample(len(others), seed=int(100 * ranges))).parameters
    signs = np.where(table["low"][others] == 0, 1, random.choice([-1, 1], len(others)))
    ears[np.arange(len(others)), others] += ranges * signs * table["reach"][others]
    return pinna.parameter_batch(table["name"][others], ears.clip(table["low"], table["high"]))


def beyond():
    """The refined error of ears off the study's task: each other parameter moved alone, and wider draws of all."""
    random = np.random.default_rng(31)
    cases = {}
    for ranges in (0.01, 0.1, 0.5, 2.5, 6):
        cases[f"one parameter by {ranges:g} ranges"] = [moved_alone(ranges, random)]
    for vary, spread in ((GROUPS, 1), (GROUPS, 2), (["all"], 1), (["all"], 1.5)):
        cases[f"{' '.join(vary)} at a spread of {spread:g}"] = pinna.sample(50, 32, vary, spread)
    for name, ears in cases.items():
        errors = pinna.score(pinna.predict(pinna.render(ears))).columns["hausdorff"]
        over = f"{np.sum(errors > EXACT_MM)} of {len(errors)} over {EXACT_MM}"
        print(f"{name}: Hausdorff {errors.mean():.4f}, at most {errors.max():.4f}; {over}")


def views(epochs=5):
    for count in (1, 3, 9, 25):
        for depth in (True, False):
            network = pinna.train(arch="cascade", epochs=int(epochs), depth=depth, ears=1600, views=count)
            scores, _ = scored(100, network, False, cameras=Cameras.standard(count))
            print(f"{count} views, {'with' if depth else 'without'} depth: {figures(scores)}")


def real(data):
    sys.path.append(f"{data}/tools")
    from score_fit import score as judge

    rig = pinna.template()
    network = pinna.Network.shipped()
    errors = []
    for path in sorted(Path(data, "ears/aligned").glob("*.ply")):
        start = time.process_time()
        (answer,) = pinna.predict(pinna.render(pinna.read(path)), network)
        seconds = time.process_time() - start
        shapes = [trimesh.Trimesh(rig.vertices(rows[0]), rig.faces) for rows in (answer.unrefined, answer.parameters)]
        errors.append([judge(shape, trimesh.load_mesh(path))["rms_mm"] for shape in shapes])
        print(path.stem, np.round(errors[-1], 2), f"mm RMS, residual {answer.residual[0]:.2f}, {seconds:.1f} CPU s")
    print("mean", np.mean(errors, axis=0).round(3))


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    {"flaws": flaws, "beyond": beyond, "views": views, "real": real}[sys.argv[1]](*sys.argv[2:])
