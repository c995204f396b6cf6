"""Scores the way from a scan to an HRTF against measurements of the same people: docs/accuracy.md.

usage: measured.py DATA WORK [people] [heads] [flaws] [canal] [pitch] [physics] [maps]     (all by default)

DATA has people/, ears/ and tools/. WORK is the folder that `make restorer` filled: each person is fitted with the
restorer there that left them out. Fits and HRTFs are kept in WORK/scored, which must go when pinna changes.
"""

import csv
import sys
import time
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import trimesh
from loky import get_reusable_executor
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

import pinna

DATA, WORK = map(Path, sys.argv[1:3])
HUTUBS, KEPT = DATA / "people/hutubs", WORK / "scored"
sys.path += [str(Path(__file__).parents[1]), str(DATA / "tools")]
import canals  # noqa: E402
import hard_scans  # noqa: E402
import score_hrtf  # noqa: E402

PEOPLE = sorted(path.stem.removesuffix("_left") for path in HUTUBS.glob("*_left.ply"))
FABIAN = "pp96"
HEADS = {
    "FABIAN": (DATA / "ears/raw/berlin_head.ply", HUTUBS / "pp96.sofa"),
    "P0039": (DATA / "people/heads/P0039.ply", DATA / "people/heads/P0039_measured.sofa"),
}
QUICK = {"highest": 16000, "fineness": 0.7}  # for comparing variants; about 0.1 dB from the default


def on_all_cores(job, items):
    def quietly(item):
        with warnings.catch_warnings(action="ignore"):
            return job(item)

    return list(get_reusable_executor(env={"LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1"}).map(quietly, items))


def fitted(name, scan, person=None, **options):
    """`scan` gives the mesh. The shipped restorer has learnt from neither FABIAN nor P0039."""
    if not (path := KEPT / f"{name}.h5").exists():
        restorer = None if person in (None, FABIAN) else pinna.Restorer.load(WORK / f"without-{person}.h5")
        mesh = scan()
        pinna.write(path, [pinna.fit_batch(pinna.fit(mesh, restorer=restorer, **options), mesh, name)])
    return pinna.load(path)


def hutubs_fit(person, side):
    return fitted(f"{person}_{side}", partial(pinna.read_mesh, HUTUBS / f"{person}_{side}.ply"), person)


def solved(name, head, grid, ear="both", **settings):
    """`head` gives the head. The result is as the scoring tool reads it."""
    if not (path := KEPT / f"{name}.sofa").exists():
        pinna.write_sofa(path, pinna.hrtf(head(), pinna.Settings(**settings), ear, grid))
    return score_hrtf.read(path)


def scored(ours, own):
    return list(score_hrtf.score(ours, score_hrtf.read(own)).values())


def ranked(ours, person):
    """The scores, and the owner's rank among the people."""
    others = [score_hrtf.read(HUTUBS / f"{other}.sofa") for other in PEOPLE if other != person]
    own = HUTUBS / f"{person}.sofa"
    return [*scored(ours, own), score_hrtf.rank(ours, score_hrtf.read(own), others)]


def summary(rows):
    dtf, low, high, rank = np.transpose(rows)
    means = f"{dtf.mean():.2f} dB ({low.mean():.2f} under 4 kHz, {high.mean():.2f} above)"
    return f"{means}, median rank {np.median(rank):g}, first for {np.sum(rank == 1)} of {len(rank)}"


def people():
    """The default way for each ear of HUTUBS."""

    def both_ways(ear):
        fit, name, grid = hutubs_fit(*ear), "_".join(ear), HUTUBS / f"{ear[0]}.sofa"
        as_scanned = solved(f"{name}-scanned", lambda: pinna.head(fit, as_scanned=True), grid, ear[1])
        return ranked(as_scanned, ear[0]), ranked(solved(name, lambda: pinna.head(fit), grid, ear[1]), ear[0])

    ears = [(person, side) for person in PEOPLE for side in ("left", "right")]
    before, after = np.swapaxes(on_all_cores(both_ways, ears), 0, 1)
    print("as scanned:", summary(before), "\nrestored:", summary(after))
    print(f"standard error over people {after[:, 0].reshape(-1, 2).mean(1).std(ddof=1) / len(PEOPLE) ** 0.5:.2f} dB;")
    print(f"restoring helps {np.sum(after[:, 0] < before[:, 0])} ears; the worst rank is {after[:, 3].max():g}")
    order = after[:, 0].argsort()
    for label, row in (("best", order[0]), ("median", order[len(order) // 2]), ("worst", order[-1])):
        print(label, *ears[row], f"{before[row, 0]:.2f} to {after[row, 0]:.2f} dB, rank {after[row, 3]:g}")
    measured = [score_hrtf.read(HUTUBS / f"{person}.sofa") for person in PEOPLE]
    print(f"two strangers: {np.mean([score_hrtf.score(*pair)['dtf_db'] for pair in combinations(measured, 2)]):.2f} dB")
    print("FABIAN twice:", np.round(scored(score_hrtf.read(HUTUBS / "pp1.sofa"), HUTUBS / "pp96.sofa"), 2))


def heads():
    """Whole scans, step by step."""

    def steps(name):
        scan, own = partial(pinna.read_mesh, HEADS[name][0]), HEADS[name][1]
        kept_pitch, fit = fitted(f"{name}-pitch", scan, keep_pitch=True), fitted(name, scan)
        ways = {
            "the file's pitch, as scanned": lambda: pinna.head(kept_pitch, as_scanned=True),
            "as scanned": lambda: pinna.head(fit, as_scanned=True),
            "default": lambda: pinna.head(fit),
        }
        for label, head in ways.items():
            towards, levels = solved(f"{name}-{label}", head, own)
            each = [scored((towards, {side: levels[side]}), own)[0] for side in (1, -1)]
            print(
                name, label, np.round(scored((towards, levels), own), 2), "left, right", np.round(each, 2), flush=True
            )

    on_all_cores(steps, HEADS)


def smoothed(scan, steps):
    mesh = trimesh.Trimesh(scan.vertices, scan.faces)
    trimesh.smoothing.filter_taubin(mesh, 0.5, 0.5, steps)
    return pinna.Mesh(np.array(mesh.vertices), np.array(mesh.faces))


def clustered(scan, cell):
    """With the vertices in each cube merged."""
    cells = np.unique(np.floor(scan.vertices / cell), axis=0, return_inverse=True)[1].ravel()
    means = np.transpose([np.bincount(cells, axis) / np.bincount(cells) for axis in scan.vertices.T])
    mesh = trimesh.Trimesh(means[cells], scan.faces, validate=True)
    return pinna.Mesh(np.array(mesh.vertices), np.array(mesh.faces))


def photographed(scan):
    """A cloud of what three cameras beside the head see, with 0.3 mm of noise."""
    import igl

    points = np.array(trimesh.sample.sample_surface(trimesh.Trimesh(scan.vertices, scan.faces), 40_000, seed=0)[0])
    mesh, tree = (scan.vertices.astype(float), scan.faces.astype(np.int64)), igl.AABB()
    tree.init(*mesh)
    seen = np.zeros(len(points), bool)
    for camera in Rotation.from_euler("z", [[-35], [0], [35]], degrees=True).apply([0, 1.0, 0]):
        seen |= tree.intersect_ray_first(*mesh, points + 0.05 * camera, np.tile(camera, (len(points), 1)))[0] < 0
    return pinna.Mesh(points[seen] + np.random.default_rng(0).normal(0, 0.3, (seen.sum(), 3)), scan.faces[:0])


def flaws():
    """FABIAN's left ear on the smooth head, from scans that are spoiled otherwise than in training."""
    spoilers = {
        "clean": lambda scan: scan,
        "smoothed": partial(smoothed, steps=200),
        "2 mm faces": partial(clustered, cell=2),
        "3 mm faces": partial(clustered, cell=3),
        "three views": photographed,
    }

    def both_ways(label):
        fit = fitted(f"flaw-{label}", lambda: spoilers[label](pinna.read_mesh(DATA / "ears/aligned/berlin_L.ply")))
        own = HEADS["FABIAN"][1]
        ways = (partial(pinna.head, fit, as_scanned=each) for each in (True, False))
        return [scored(solved(f"flaw-{label}-{n}", head, own, "left"), own)[0] for n, head in enumerate(ways)]

    for label, scores in zip(spoilers, on_all_cores(both_ways, spoilers)):
        print(label, "as scanned {:.2f}, restored {:.2f} dB".format(*scores))


def canal():
    """The same ear plugged, half filled and open; and the microphone at its entrance against one down an open canal."""
    scans = {FABIAN: DATA / "ears/aligned/berlin_L.ply"} | {name: HUTUBS / f"{name}_left.ply" for name in PEOPLE[::7]}

    def spread(person):
        grid = HUTUBS / f"{person}.sofa"
        results = []
        for depth in (0, 5, 12):
            name = f"canal-{person}-{depth}"
            fit = fitted(name, lambda: canals.opened(pinna.read_mesh(scans[person]), depth), person)  # noqa: B023
            results.append(solved(name, partial(pinna.head, fit), grid, "left"))
        return max(score_hrtf.score(*pair)["dtf_db"] for pair in combinations(results, 2))

    print("the largest difference among three depths, for each ear:", np.round(on_all_cores(spread, scans), 2))

    def plane_wave(person):
        head, grid = pinna.head(hutubs_fit(person, "left")), HUTUBS / f"{person}.sofa"
        microphone = head.microphones["left"]
        deep = pinna.Head(canals.opened(head.mesh, 12, microphone), {"left": microphone + 12 * canals.INWARD})
        ours = solved(f"{person}_left", lambda: head, grid, "left")
        return score_hrtf.score(ours, solved(f"deep-{person}", lambda: deep, grid, "left"))["dtf_db"]

    print("from a microphone 12 mm down an open canal:", np.round(on_all_cores(plane_wave, PEOPLE[::7]), 2))


def pitch():
    """How far each fitted head looks up from its file's x axis."""

    def elevation(case):
        path, tilt = case
        scan = pinna.read_mesh(path)
        turned = hard_scans.turned(trimesh.Trimesh(scan.vertices, scan.faces), "y", tilt)
        fit = pinna.fit(pinna.Mesh(np.array(turned.vertices), np.array(turned.faces)), "left", detail=False)[0]
        front = Rotation.from_euler("y", -tilt, degrees=True).apply(fit.transform[:3, 0])
        return f"{path.stem} tilted by {tilt}°: {np.degrees(np.arctan2(front[2], front[0])):.1f}°, {fit.seating}"

    cases = [(HEADS["FABIAN"][0], tilt) for tilt in (0, -18, 11)] + [
        (path, 0) for path in DATA.glob("people/heads/*.ply")
    ]
    print(*on_all_cores(elevation, cases), sep="\n")


def physics():
    """Other physical defaults, on every third left ear and on both whole heads."""
    with open(HUTUBS / "anthropometry.csv") as file:
        table = {f"pp{row['SubjectID']}": row for row in csv.DictReader(file)}
    # Half the head's height and the neck's, in mm. Only its difference from the mean is used.
    drops = {name: 10 * (float(row["x2"]) / 2 + float(row["x7"])) for name, row in table.items() if name in PEOPLE}
    variants = {
        "default": ({}, {}),
        "340 m/s": ({}, {"speed": 340}),
        "352 m/s": ({}, {"speed": 352}),
        "skin 0.02": ({}, {"admittance": {"skin": 0.02}}),
        "hair 0.15": ({}, {"admittance": {"hair": 0.15}}),
        "usual shoulders": ({"shoulder_drop": 160}, {}),
        "usual shoulders, rigid": ({"shoulder_drop": 160}, {"admittance": {"clothes": 0}}),
        "own shoulders": (None, {}),
    }

    def score(label, name):
        shape, settings = variants[label]
        if name in HEADS:
            fit, own = fitted(name, partial(pinna.read_mesh, HEADS[name][0])), HEADS[name][1]
        else:
            fit, own = hutubs_fit(name, "left"), HUTUBS / f"{name}.sofa"
        if shape is None:
            shape = {"shoulder_drop": 160 + drops[name] - np.mean(list(drops.values()))}
        ours = solved(
            f"{name}-{label}-quick".replace("/", ""),
            partial(pinna.head, fit, **shape),
            own,
            "left",
            **QUICK,
            **settings,
        )
        return scored(ours, own) if name in HEADS else ranked(ours, name)

    for label, (shape, _) in variants.items():
        whole = [] if shape is None else list(HEADS)
        rows = on_all_cores(partial(score, label), whole + PEOPLE[::3])
        print(label, summary(rows[len(whole) :]), *(f"{name} {row[0]:.2f}" for name, row in zip(whole, rows)))


def median_plane(path):
    """The left ear's DTF in dB (polar angles, frequencies), and both axes."""
    hrtf = pinna.read_sofa(path).of_sides(("left",))
    hertz = np.geomspace(2000, 16000, 150)
    levels = 20 * np.log10(np.abs(hrtf.spectra(hertz)[:, 0]))
    azimuth, elevation = np.radians(hrtf.positions[:, :2].T)
    x, y, z = np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)
    levels -= levels[(y > -0.18) & (z > -0.71)].mean(0)
    polar = (np.degrees(np.arctan2(z, x)) + 90) % 360 - 90
    shown = np.flatnonzero((np.abs(y) < 1e-3) & (polar >= -45) & (polar <= 225))
    shown = shown[np.unique(polar[shown].round(), return_index=True)[1]]
    return hertz / 1000, polar[shown], levels[shown]


def maps():
    """WORK/accuracy.png, after `people` and `heads`: the best, the median and the worst left ear, and P0039's."""
    own = {person: HUTUBS / f"{person}.sofa" for person in PEOPLE}
    order = sorted(PEOPLE, key=lambda name: scored(score_hrtf.read(KEPT / f"{name}_left.sofa"), own[name]))
    chosen = {"best": order[0], "median": order[len(order) // 2], "worst": order[-1]}
    columns = {
        f"HUTUBS, {label}": (KEPT / f"{name}_left-scanned.sofa", KEPT / f"{name}_left.sofa", own[name])
        for label, name in chosen.items()
    }
    columns["SONICOM, P0039"] = KEPT / "P0039-as scanned.sofa", KEPT / "P0039-default.sofa", HEADS["P0039"][1]
    figure = Figure((12, 7.5), layout="constrained")
    grid = figure.subplots(3, len(columns), sharex=True, sharey=True)
    for column, (title, paths) in zip(grid.T, columns.items()):
        column[0].set_title(title)
        for axes, path in zip(column, paths):
            image = axes.pcolormesh(*median_plane(path), vmin=-18, vmax=12, cmap="magma", shading="gouraud")
        column[-1].set(xscale="log", xlabel="kHz", ylim=(-40, 220))
        column[-1].set_xticks([2, 4, 8, 16], ["2", "4", "8", "16"])
        column[-1].minorticks_off()
    for axes, label in zip(grid[:, 0], ("as scanned", "restored", "measured")):
        axes.set_yticks([0, 90, 180], ["ahead", "above", "behind"])
        axes.set_ylabel(label, fontsize="large")
    figure.colorbar(image, ax=grid, label="DTF in dB", shrink=0.6)
    figure.savefig(WORK / "accuracy.png", dpi=85)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    warnings.simplefilter("ignore", pinna.PinnaWarning)
    KEPT.mkdir(exist_ok=True)
    jobs = {job.__name__: job for job in (people, heads, flaws, canal, pitch, physics, maps)}
    for job in sys.argv[3:] or jobs:
        start = time.monotonic()
        jobs[job]()
        print(f"{job} took {time.monotonic() - start:.0f} s\n")
