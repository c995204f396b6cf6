"""Times each command that has a CUDA path, on the GPU and on the same machine's CPU.

usage: gpu.py [cuda] [cpu] [JOB]...     (both, and all jobs, by default; it needs 3 GB in the temporary folder)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

DEVICES = "cuda", "cpu"
SIZES = 20, 2000
# {n} is the number of ears.
JOBS = {
    "render": "render p{n}.h5 > /dev/null",
    "train-cnn": "train --arch cnn-reg --epochs 1 --ears {n} -f",
    "train-swin": "train --arch swin-xt --epochs 1 --ears {n} -f",
    "train-cascade": "train --arch cascade --epochs 1 --ears {n} -f",
    "predict-cnn": "predict v{n}.h5 --network cnn-reg.h5 --no-refine > /dev/null",
    "predict-swin": "predict v{n}.h5 --network swin-xt.h5 --no-refine > /dev/null",
    "predict-shipped": "predict v{n}.h5 --network shipped --no-refine > /dev/null",
}


def seconds(line):
    start = time.perf_counter()
    result = subprocess.run(line, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return time.perf_counter() - start


def prepare():
    for n in SIZES:
        seconds(f"pinna sample -n {n} -o p{n}.h5 && pinna render p{n}.h5 -o v{n}.h5")
    for arch in ("cnn-reg", "swin-xt"):
        seconds(f"pinna train --arch {arch} --epochs 1 --ears 2 --device cpu -o {arch}.h5")


def main(words):
    devices = [word for word in words if word in DEVICES] or DEVICES
    jobs = [word for word in words if word not in DEVICES] or JOBS
    prepare()
    for job in jobs:
        for device in devices:
            lines = [f"pinna {JOBS[job].format(n=n)} --device {device}" for n in SIZES]
            seconds(lines[0])  # fills the caches of compiled kernels
            times = "; ".join(f"{seconds(line):.1f}" for line in lines)
            print(f"{job} on {device}, {SIZES[0]:,}; {SIZES[1]:,} ears: {times} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(sys.argv[1:])
