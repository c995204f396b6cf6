"""Times every command, and the library call behind it, on a job and on one ten times as large. Then the peers.

usage: speed.py [COMMAND]...     (all by default; it needs GNU time, and 2 GB in the temporary folder)
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections import deque
from pathlib import Path

os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

import igl

import pinna

SEED = 4711


def drain(batches):
    deque(batches, 0)


def scan(faces):
    """A drawn ear on its head, with so many faces."""
    head = pinna.head(pinna.sample(1, SEED, ["all"])).mesh
    vertices, corners, *_ = igl.decimate(*igl.upsample(head.vertices, head.faces, 1 + (faces > 200_000)), faces)
    pinna.write_mesh(f"scan{faces}.ply", pinna.Mesh(vertices, corners))


def long_sound(seconds):
    pinna.write_sound(f"wind{seconds}.wav", pinna.texture("wind", seconds=seconds, seed=SEED))


def other_sound(seconds):
    """A file against itself would take a shortcut."""
    bees = pinna.texture("bees", seconds=seconds, seed=SEED)
    pinna.write_sound(f"m{seconds}.wav", pinna.listen(pinna.read_sofa("h20000.sofa"), bees, [(90, 0)])[0])


# The unit and the smaller size of each job, its command line and its library call. {n} is the size. A job may read
# what an earlier one has written.
JOBS = {
    "sample": ("ears", 200, f"sample -n {{n}} --seed {SEED} -o p{{n}}.h5", lambda n: drain(pinna.sample(n))),
    "render": ("ears", 200, "render p{n}.h5 -o v{n}.h5", lambda n: drain(pinna.render(pinna.read(f"p{n}.h5")))),
    "pack": ("ears", 200, "pack v{n}.h5 > /dev/null", lambda n: drain(pinna.pack(pinna.read(f"v{n}.h5")))),
    "cat": ("ears", 200, "cat v{n}.h5 > /dev/null", lambda n: drain(pinna.cat(pinna.read(f"v{n}.h5")))),
    "train --arch cascade": (
        "ears", 200, "train --arch cascade --epochs 1 --ears {n} -o n{n}.h5",
        lambda n: pinna.train(arch="cascade", epochs=1, ears=n),
    ),
    "predict --no-refine": (
        "ears", 200, "predict v{n}.h5 --no-refine -o a{n}.h5",
        lambda n: drain(pinna.predict(pinna.read(f"v{n}.h5"), refine=False)),
    ),
    "predict": (
        "ears", 20, "sample -n {n} | pinna render | pinna predict > /dev/null",
        lambda n: drain(pinna.predict(pinna.render(pinna.sample(n)))),
    ),
    "mesh": ("ears", 200, "mesh p{n}.h5 > /dev/null", lambda n: drain(pinna.mesh(pinna.read(f"p{n}.h5")))),
    "measure": ("ears", 200, "measure p{n}.h5 > /dev/null", lambda n: pinna.measurements(pinna.read(f"p{n}.h5"))),
    "distance": ("ears", 200, "distance a{n}.h5 -o d{n}.csv", lambda n: pinna.score(pinna.read(f"a{n}.h5"))),
    "stats": ("ears", 200, "stats d{n}.csv > /dev/null", lambda n: pinna.stats([pinna.load(f"d{n}.csv")])),
    "table": (
        "ears", 200, "table p{n}.h5 > /dev/null", lambda n: pinna.write_parameters("t.csv", pinna.read(f"p{n}.h5")),
    ),
    "show": (
        "ears", 200, "show v{n}.h5 -o s{n}.png > /dev/null",
        lambda n: pinna.draw("s.png", next(pinna.describe(f"v{n}.h5")).contents),
    ),
    "fit": ("faces", 60_000, "fit scan{n}.ply -o f{n}.h5", lambda n: pinna.fit(pinna.read_mesh(f"scan{n}.ply"))),
    "head": ("faces", 60_000, "head f{n}.h5 -o h{n}.h5", lambda n: pinna.head(pinna.read(f"f{n}.h5"))),
    "hrtf": (
        "Hz", 2000, "hrtf h60000.h5 --highest {n} -o h{n}.sofa",
        lambda n: pinna.hrtf(pinna.load("h60000.h5"), pinna.Settings(highest=n)),
    ),
    "hrtf-distance": (
        "Hz", 2000, "hrtf-distance h{n}.sofa h20000.sofa > /dev/null",
        lambda n: pinna.hrtf_distance(pinna.read_sofa(f"h{n}.sofa"), pinna.read_sofa("h20000.sofa")),
    ),
    "texture": ("s", 60, "texture applause --seconds {n} > /dev/null", lambda n: pinna.texture("applause", seconds=n)),
    "listen": (
        "s", 60, "listen h20000.sofa wind{n}.wav -o l{n}.wav",
        lambda n: pinna.listen(pinna.read_sofa("h20000.sofa"), pinna.read_sound(f"wind{n}.wav"), [(0, 0), (360, 0)]),
    ),
    "sound-distance": (
        "s", 60, "sound-distance l{n}.wav m{n}.wav > /dev/null",
        lambda n: pinna.compare_sounds(f"l{n}.wav", f"m{n}.wav"),
    ),
    "sensitivity": (
        "instances", 1, "sensitivity bees --instances {n} > /dev/null",
        lambda n: pinna.sensitivity("bees", instances=n),
    ),
}  # fmt: skip
INPUTS = {"fit": scan, "listen": long_sound, "sound-distance": other_sound}


def command(line):
    """Wall seconds, and the peak MB of its largest process."""
    timed = ["/usr/bin/time", "-f", "%e %M", "bash", "-o", "pipefail", "-c", f"pinna {line}"]
    result = subprocess.run(timed, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    seconds, kilobytes = map(float, result.stderr.split()[-2:])
    return seconds, kilobytes / 1024


def call(work, size):
    start = time.perf_counter()
    work(size)
    return time.perf_counter() - start


def main(chosen):
    print(f"pinna --help: {min(command('--help')[0] for _ in range(5)):.2f} s")
    print("| Command | Job | Command line | Library | Peak memory |\n|---|---|---|---|---|")
    for name, (unit, small, line, work) in JOBS.items():
        if chosen and name.split()[0] not in chosen:
            continue
        sizes = small, 10 * small
        for size in sizes if name in INPUTS else ():
            INPUTS[name](size)
        if name != "sample":
            work(small)  # compiles the kernels
        seconds, megabytes = zip(*(command(line.format(n=size)) for size in sizes))
        library = "{:.2f}; {:.2f} s".format(*(call(work, size) for size in sizes))
        cells = f"`{name}`", "{:,}; {:,} ".format(*sizes) + unit, "{:.1f}; {:.1f} s".format(*seconds), library
        print("|", " | ".join([*cells, "{:,.0f}; {:,.0f} MB".format(*megabytes)]), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        peers = Path(__file__).resolve().with_name("peers.py")
        os.chdir(folder)
        warnings.simplefilter("ignore", pinna.PinnaWarning)
        main(sys.argv[1:])
    if not sys.argv[1:]:
        subprocess.run([sys.executable, peers], check=True, cwd=peers.parent)
