"""Scores the head and the solver.

usage: acoustics.py mesh2hrtf DATA [HEAD...] | sphere | convergence DATA | gradients | references DATA [NUMCALC]
                    | numcalc DATA NUMCALC | scan DATA | heads [EARS]

DATA has acoustics/*_reference.npz, ears/raw/berlin_head.ply, people/ and tools/score_hrtf.py. NUMCALC is the path of
that program.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import pinna

sys.path.append(str(Path(__file__).parents[1]))
import spheres

BERLIN_CANALS = np.array([[0, 66.2, 0], [3, -66.3, 0]])  # mm; model-labelled


def apart(a, b):
    """The mean difference in dB at each frequency, of spectra (directions, frequencies)."""
    return np.abs(20 * np.log10(np.abs(a / b))).mean(0).round(3)


def spread(a, b):
    """The mean and the 95th percentile of the difference in dB between spectra, and its worst frequency's mean."""
    gaps = np.abs(20 * np.log10(np.abs(a / b)))
    return f"mean {gaps.mean():.3f} dB, 95 % {np.percentile(gaps, 95):.3f}, worst frequency {gaps.mean(0).max():.3f}"


def scoring(data):
    sys.path.append(f"{data}/tools")
    import score_hrtf

    return score_hrtf


def real_head(data, name):
    folder = Path(data, "people/heads")
    places = json.loads((folder / "microphones.json").read_text())[name]
    return pinna.Head(pinna.read_mesh(folder / f"{name}.ply"), {side: np.array(at) for side, at in places.items()})


def mesh2hrtf(data, *names):
    """The default solve against the Mesh2HRTF runs of the same meshes, with their microphones and rigid clothes."""
    tool, rigid = scoring(data), pinna.Settings(admittance={"clothes": 0})
    for name in names or ("P0039", "P0067", "P0067_torso"):
        path = f"{data}/people/heads/{name}_mesh2hrtf.sofa"
        with tempfile.TemporaryDirectory() as folder:
            pinna.write_sofa(own := f"{folder}/ours.sofa", pinna.hrtf(real_head(data, name), rigid, positions=path))
            (towards, ours), theirs = tool.read(own), tool.read(path)
        for side, levels in ours.items():
            score = tool.score((towards, {side: levels}), theirs)
            gaps = (levels - theirs[1][side])[side * towards[:, 1] > -np.sin(np.radians(10.1))]
            tail = np.percentile(np.abs(gaps - gaps.mean(0)), 95)
            print(
                name, "left" if side > 0 else "right", *(f"{k} {v:.3f}" for k, v in score.items()), f"95 % {tail:.2f}"
            )


def sphere():
    """The default impulse responses against the series for a point on the sphere, rigid and absorbing."""
    head = spheres.ball(6)
    for admittance in (0, 0.3):
        settings = pinna.Settings(admittance=dict.fromkeys(("skin", "hair", "clothes"), admittance))
        ours = pinna.hrtf(head, settings, "left")
        bins = ours.bins[(ours.bins > 0) & (ours.bins <= 18000)]
        exact = np.transpose([spheres.series(f, ours.microphones[0], ours.positions, admittance) for f in bins])
        print(f"admittance {admittance}:", spread(ours.spectra(bins)[:, 0], exact))
        own_side = ours.towards_ears[:, 0] >= 0
        print("  on the ear's own side:", spread(ours.spectra(bins)[own_side, 0], exact[own_side]))


def positions_of(points):
    """Azimuth and elevation in degrees and the radius, of points (n, 3) in metres."""
    radii = np.linalg.norm(points, axis=1)
    x, y, z = points.T
    return np.c_[np.degrees(np.arctan2(y, x)), np.degrees(np.arcsin(z / radii)), radii]


def run_numcalc(program, head, settings, positions):
    """Its pressures (directions, frequencies) and CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        pinna.write_mesh2hrtf(Path(folder, "project"), head, settings, positions=positions)
        source, before = Path(folder, "project/NumCalc/source_1"), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([program], cwd=source, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        steps = range(1, len(settings.frequencies) + 1)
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


def convergence(data):
    """The default responses against exact solves at some of their bins, on the same mesh and on one twice as fine."""
    bins = 187.5 * np.array([5, 16, 27, 37, 48, 59, 69, 77, 85, 96])
    heads = {"berlin": pinna.head([berlin(data)[1]]), "drawn": pinna.head(pinna.sample(1, 5, ["all"]))}
    for name, head in heads.items():
        ours = pinna.hrtf(head, ear="left").spectra(bins)[:, 0]
        for fineness in (1, 2):
            settings = pinna.Settings(frequencies=(*bins, 20000), fineness=fineness)  # the last one sets the mesh
            print(name, f"fineness {fineness}:", spread(ours, pinna.hrtf(head, settings, "left").values[:, 0, :-1]))


def band_loss(hrtf, target=None):
    """The mean square of the directional levels in bands of 750 Hz, less a target, and its slope by the responses."""
    frequencies = np.arange(1000, 16000, 125.0)
    spectra = hrtf.spectra(frequencies).reshape(len(hrtf.positions), -1, 6)
    power = np.sum(np.abs(spectra) ** 2, axis=2)
    levels = 10 * np.log10(power)
    levels -= levels.mean(0)
    if target is None:
        return levels
    by_spectra = 40 / np.log(10) * spectra * ((levels - target) / power / levels.size)[..., None]
    waves = np.exp(2j * np.pi * np.outer(frequencies, np.arange(hrtf.values.shape[2])) / hrtf.rate)
    return np.mean((levels - target) ** 2), (by_spectra.reshape(len(power), 1, -1) @ waves).real


def gradients(parameters=6):
    """How far one drawn ear sounds from another: the adjoint's derivative against whole new heads and solves.

    The parameters are those of the ear's shape that matter most.
    """
    ear, other = (next(pinna.sample(1, seed, ["all"])) for seed in (11, 12))
    positions = pinna.read_grid("sphere")[::4]
    positions = positions[positions[:, 0] <= 180]

    def solved(each):
        return pinna.hrtf(pinna.head(each), ear="left", positions=positions)

    target = band_loss(solved(other))
    marks = [time.process_time()]
    solved(ear)
    marks.append(time.process_time())
    both = pinna.DifferentiableHrtf(pinna.head(ear), ear="left", positions=positions)
    marks.append(time.process_time())
    slopes = both.gradient(band_loss(both.hrtf, target)[1]).by_parameters(ear)[0]
    marks.append(time.process_time())
    print("CPU s of hrtf, DifferentiableHrtf and its gradient:", np.diff(marks).round(1))

    table = pinna.parameter_table().columns
    steps = np.where(table["group"] == "pose", 0, table["reach"] / 3)
    pairs = []
    for index in np.argsort(-np.abs(slopes * steps))[: int(parameters)]:
        step = steps * (np.arange(len(steps)) == index)
        up, down = (
            band_loss(solved(replace(ear, parameters=ear.parameters + each)), target)[0] for each in (step, -step)
        )
        pairs.append((2 * slopes @ step, up - down))
        print(pinna.NAMES[index], f"adjoint {pairs[-1][0]:.3f}, difference {pairs[-1][1]:.3f}")
    adjoint, difference = np.transpose(pairs)
    print(f"apart by {np.linalg.norm(adjoint - difference) / np.linalg.norm(difference):.1%} in all")


def numcalc(data, program, frequencies=(3000, 9000, 15000)):
    """NumCalc on the mesh that `--mesh2hrtf` grades, and pinna's default, against a solve that is twice as fine."""
    head, positions = real_head(data, "P0039"), pinna.read_grid("sphere")
    head = replace(head, microphones={"left": head.microphones["left"]})
    settings = pinna.Settings(frequencies=frequencies)
    exact = pinna.hrtf(head, replace(settings, fineness=2)).values[:, 0]
    for fineness in (1, 0.5):
        start = time.process_time()
        ours = pinna.hrtf(head, pinna.Settings(fineness=fineness)).spectra(np.array(frequencies))[:, 0]
        print(f"pinna at fineness {fineness}: {time.process_time() - start:.1f} CPU s for the whole HRTF of one ear")
        for column, frequency in enumerate(frequencies):
            print(f"  {frequency} Hz:", spread(ours[:, [column]], exact[:, [column]]), flush=True)
    for column, frequency in enumerate(frequencies):
        theirs, seconds = run_numcalc(program, head, pinna.Settings(frequencies=(frequency,)), positions)
        wanted = exact[:, [column]]
        scale = np.exp(np.mean(np.log(np.abs(wanted / theirs))))  # it gives pressures
        print(f"NumCalc at {frequency} Hz: {seconds:.0f} CPU s,", spread(scale * theirs, wanted))


def scan(data):
    """The fitted ears, with and without detail, and the template in their place, against the scan's own ears."""
    raw, fit = berlin(data)
    fit = replace(fit, restoration=None)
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


def heads(ears=100):
    drawn = (ear for batch in pinna.sample(int(ears), 3, ["all"]) for ear in batch.parts(1))
    made = [pinna.is_valid_solid(pinna.head([ear]).mesh) for ear in drawn]
    print(f"{sum(made)} of {len(made)} are closed, manifold and free of self-intersections")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    warnings.simplefilter("ignore", pinna.PinnaWarning)  # the notes on each head would bury the figures
    jobs = mesh2hrtf, sphere, convergence, gradients, references, numcalc, scan, heads
    {job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])
