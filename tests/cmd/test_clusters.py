import os
import signal
import subprocess
import time

import numpy as np
import pytest

import pinna

distributed = pytest.importorskip("distributed")
TORCHRUN = "torchrun --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1"


@pytest.fixture
def client():
    """A cluster for one test, since Dask does not always replace a worker that was killed."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "memory_limit": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        yield client


def run_losing_a_worker(shell, client, line):
    pids = client.run(os.getpid)
    command = ["bash", "-o", "pipefail", "-c", f"{line} --scheduler {client.scheduler.address}"]
    with subprocess.Popen(command, cwd=shell.folder, env=shell.environment, stdin=subprocess.DEVNULL) as process:
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert process.poll() is None
            time.sleep(0.01)
        os.kill(pids[busy[0]], signal.SIGKILL)
    assert process.returncode == 0


def test_render(shell, client):
    line = "pinna sample -n 200 | pinna render --size 32 --holes 0.1"
    shell(f"{line} -o here.h5")
    run_losing_a_worker(shell, client, f"{line} -o there.h5")
    here, there = (pinna.load(shell.folder / name).rows for name in ("here.h5", "there.h5"))
    assert all(np.array_equal(here[name], there[name]) for name in here)


def test_hrtf(shell, client, solved):
    run_losing_a_worker(shell, client, f"pinna hrtf {solved}/head.h5 --highest 2500 --taps 128 --fineness 0.6")
    here, there = pinna.read_sofa(solved / "me.sofa"), pinna.read_sofa(shell.folder / "hrtf.sofa")
    assert there.values == pytest.approx(here.values, abs=1e-6)


def test_fit_keeps_the_scans_that_it_can(shell, client):
    shell("pinna sample -n 1 | pinna mesh -o ear.ply; printf '0 0 0\\n1 1 1\\n' > speck.xyz; echo > empty.ply")
    shell("pinna fit ear.ply --no-detail -o here.h5")
    result = shell.run(
        f"pinna fit empty.ply speck.xyz ear.ply --no-detail -o fits/ --scheduler {client.scheduler.address}"
    )
    assert result.returncode == 1 and "2 of 3 scans" in result.stderr
    here, there = (pinna.load(shell.folder / name).rows["parameters"] for name in ("here.h5", "fits/ear.h5"))
    assert there == pytest.approx(here, abs=1e-3)


@pytest.mark.parametrize("arch", ["cnn-reg", "swin-xt", "cascade --vary all --mixed"])
def test_two_ranks_train_as_one_does(shell, arch):
    line = f"train --arch {arch} --views 1 --size 32 --ears 45 --batch-size 15 --epochs 2 --learning-rate 0.0001"
    shell(f"pinna {line} -o one.h5; {TORCHRUN} -m pinna_cli {line} -o two.h5")
    one, two = (pinna.load(shell.folder / name).shared["losses"] for name in ("one.h5", "two.h5"))
    assert two == pytest.approx(one, rel=0.01)  # 16-bit products round differently in other groups


def test_training_survives_a_killed_rank(shell):
    line = f"{TORCHRUN} --max-restarts 1 -m pinna_cli train --arch cnn-reg --views 1 --size 16 --ears 32 --epochs 4"
    shell(f"{line} -o whole.h5")
    with subprocess.Popen(
        f"{line} -o hurt.h5".split(), cwd=shell.folder, env=shell.environment, stdin=subprocess.DEVNULL
    ) as run:
        while not (shell.folder / "hurt.checkpoint.h5").exists():
            assert run.poll() is None
            time.sleep(0.01)
        assert subprocess.run(["pkill", "-KILL", "--newest", "--parent", str(run.pid)]).returncode == 0
    whole, hurt = (pinna.load(shell.folder / name) for name in ("whole.h5", "hurt.h5"))
    assert run.returncode == 0 and hurt.rows["id"] == whole.rows["id"]
