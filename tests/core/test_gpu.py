import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

TESTS = Path(__file__).parents[1]


def output_of(script):
    result = subprocess.run([sys.executable, TESTS / script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_cuda_kernels_equal_the_cpus_in_the_simulator():
    assert output_of("simulated_gpu.py") == "alike"


@pytest.mark.skipif(find_spec("numba_cuda") is None, reason="the extra `cuda` is not installed")
def test_cuda_kernels_compile():
    assert output_of("compiled_gpu.py") == "5 kernels"


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_is_refused_without_a_gpu(shell):
    shell("pinna sample -n 1 -o p.h5")
    shell.refuses("pinna render p.h5 --device cuda -o v.h5", "no CUDA device")
    shell.refuses("pinna hrtf p.h5 --device cuda", "no CUDA device")
