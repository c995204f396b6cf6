"""Scores the head and the solver.

usage: acoustics.py references DATA [NUMCALC] | fineness DATA | scan DATA | measured DATA | heads [EARS]

DATA has acoustics/*_reference.npz, ears/raw/berlin_head.ply, people/ and tools/score_hrtf.py. With the path of a
NumCalc program, that is timed too.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

import pinna

BERLIN_CANALS = np.array([[0, 66.2, 0], [3, -66.3, 0]])  # mm; model-labelled


def apart(a, b):
    """The mean difference in dB at each frequency, of spectra (directions, frequencies)."""
    return np.abs(20 * np.log10(np.abs(a / b))).mean(0).round(3)


def positions_of(points):
    """Azimuth and elevation in degrees and the radius, of points (n, 3) in metres."""
    radii = np.linalg.norm(points, axis=1)
    x, y, z = points.T
    return np.c_[np.degrees(np.arctan2(y, x)), np.degrees(np.arcsin(z / radii)), radii]


def run_numcalc(program, head, settings, positions):
    """Its HRTFs (directions, frequencies) and CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        pinna.write_mesh2hrtf(Path(folder, "project"), head, settings, positions=positions)
        source, before = Path(folder, "project/NumCalc/source_1"), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([program], cwd=source, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        steps = range(1, len(settings.solved) + 1)
        return np.transpose(
            [np.loadtxt(source / f"be.out/be.{n}/pEvalGrid", skiprows=3)[:, 1:] @ [1, -1j] for n in steps]
        ), seconds


def references(data, numcalc=None):
    for name in ("sphere", "sphere", "head", "graded"):  # the first loads the kernels
        stored = np.load(f"{data}/acoustics/{name}_reference.npz")
        mesh = pinna.Mesh(1000 * stored["vertices"], stored["faces"].astype(np.int64))
        head = pinna.Head(mesh, {"left": mesh.vertices[mesh.faces[stored["source_face"]]].mean(0)})
        settings = pinna.Settings(frequencies=tuple(stored["frequencies"]), keep_mesh=True)
        start, positions = time.process_time(), positions_of(stored["points"])
        ours = pinna.hrtf(head, settings, positions=positions).values[:, 0]
        seconds = time.process_time() - start
        print(
            name,
            stored["frequencies"],
            *(f"{key} {apart(ours, stored[key].T)} dB" for key in ("hrtf", "analytic") if key in stored),
        )
        print(f"  {seconds:.1f} CPU s in all; NumCalc's recorded {stored['cpu_seconds'].sum():.0f}")
        if numcalc and name != "sphere":
            pressure, theirs = run_numcalc(numcalc, head, settings, positions)
            print(f"  NumCalc here {theirs:.0f} CPU s, {theirs / seconds:.0f} times ours; our project gives", end=" ")
            print(apart(pressure, stored["pressure"].T), "dB from its recorded result")


def berlin(data):
    scan = pinna.read_mesh(f"{data}/ears/raw/berlin_head.ply")
    return scan, pinna.fit_batch(pinna.fit(scan), scan, "berlin")


def fineness(data):
    frequencies = (1000, 3000, 5000, 7000, 9000, 11000, 13000, 14500, 16000)
    heads = {"berlin": pinna.head([berlin(data)[1]]), "drawn": pinna.head(pinna.sample(1, 5, ["all"]))}
    for name, head in heads.items():
        both = (
            pinna.hrtf(head, pinna.Settings(frequencies=frequencies, fineness=x), "left").values[:, 0] for x in (1, 2)
        )
        print(name, dict(zip(frequencies, gaps := apart(*both))), f"mean {gaps.mean():.2f} dB")


def scan(data):
    """The fitted ears, with and without detail, and the template in their place, against the scan's own ears."""
    raw, fit = berlin(data)
    plain = replace(fit, detail=None)
    template = replace(plain, parameters=np.tile(pinna.DEFAULT, (2, 1)))
    settings, heads = pinna.Settings(highest=16000), {"detail": fit, "parameters": plain, "template": template}
    heads = {name: pinna.head([batch]) for name, batch in heads.items()}
    # The scan goes into the fitted heads' frame, which the two canals and the ears' axes give.
    transforms = fit.transform
    own = pinna.Mesh((raw.vertices - transforms[:, :3, 3].mean(0)) @ transforms[0, :3, :3], raw.faces)
    # The true ears keep their own microphones, so that a fit also answers for where it puts them.
    canals = (BERLIN_CANALS - transforms[:, :3, 3].mean(0)) @ transforms[0, :3, :3]
    true = pinna.hrtf(pinna.Head(own, dict(zip(("left", "right"), canals))), settings)
    for name, head in heads.items():
        row = pinna.hrtf_distance(pinna.hrtf(head, settings), true, 16000)[0]
        print(name, {key: round(value, 2) for key, value in row.items() if isinstance(value, float)})


def measured(data):
    """The default way from a scan to an HRTF, against the same head's measurement and against strangers'."""
    sys.path.append(f"{data}/tools")
    import score_hrtf

    pairs = {"ears/raw/berlin_head.ply": "hutubs/pp96.sofa", "people/heads/P0039.ply": "heads/P0039_measured.sofa"}
    for scan_name, sofa_name in pairs.items():
        scan, own = pinna.read_mesh(f"{data}/{scan_name}"), f"{data}/people/{sofa_name}"
        head = pinna.head([pinna.fit_batch(pinna.fit(scan), scan, "head")])
        with tempfile.TemporaryDirectory() as folder:
            pinna.write_sofa(path := f"{folder}/ours.sofa", pinna.hrtf(head, positions=pinna.read_sofa(own).positions))
            print(scan_name, score_hrtf.score(score_hrtf.read(path), score_hrtf.read(own)))
    people = [score_hrtf.read(path) for path in sorted(Path(data, "people/hutubs").glob("*.sofa"))]
    apart = [score_hrtf.score(a, b)["dtf_db"] for a, b in pairwise(people)]
    print(f"{len(apart)} pairs of strangers: {np.mean(apart):.2f} dB")


def heads(ears=100):
    drawn = (ear for batch in pinna.sample(int(ears), 3, ["all"]) for ear in batch.parts(1))
    made = [pinna.is_valid_solid(pinna.head([ear]).mesh) for ear in drawn]
    print(f"{sum(made)} of {len(made)} are closed, manifold and free of self-intersections")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    warnings.simplefilter("ignore", pinna.PinnaWarning)  # the notes on each head would bury the figures
    {"references": references, "fineness": fineness, "scan": scan, "measured": measured, "heads": heads}[sys.argv[1]](
        *sys.argv[2:]
    )
