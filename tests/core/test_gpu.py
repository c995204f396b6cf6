import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

import pinna
from pinna.learning.cascade import Cascade
from pinna.learning.devices import choose_device

TESTS = Path(__file__).parents[1]


def output_of(script):
    result = subprocess.run([sys.executable, TESTS / script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.slow
def test_cuda_kernels_equal_the_cpus_in_the_simulator():
    assert output_of("simulated_gpu.py") == "alike"


@pytest.mark.slow
@pytest.mark.skipif(find_spec("triton") is None, reason="this build of torch has no Triton")
def test_triton_kernels_equal_the_cpus_in_the_interpreter():
    assert output_of("interpreted_gpu.py") == "alike"


@pytest.mark.slow
@pytest.mark.skipif(find_spec("numba_cuda") is None, reason="the extra `cuda` is not installed")
def test_cuda_kernels_compile():
    assert output_of("compiled_gpu.py") == "5 kernels"


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_is_refused_without_a_gpu(shell):
    shell("pinna sample -n 1 -o p.h5")
    shell.refuses("pinna render p.h5 --device cuda -o v.h5", "no CUDA device")
    shell.refuses("pinna hrtf p.h5 --device cuda", "no CUDA device")


def test_auto_passes_over_a_gpu_that_torch_has_no_kernels_for(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    notes = []
    assert choose_device("auto", notes.append).type == "cpu" and "no kernel image" in notes[0]
    with pytest.warns(pinna.PinnaWarning, match="runs on the CPU"):
        pinna.predict([])
    with pytest.raises(pinna.PinnaError, match="cannot use this GPU"):
        choose_device("cuda")


def test_more_processes_than_gpus_are_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(pinna.PinnaError, match="its own GPU, of 1 here"):
        choose_device("auto")


def test_rendering_on_a_gpu_without_the_extra_is_refused(monkeypatch):
    monkeypatch.setattr("pinna.views.cuda.gpu", lambda: torch.device("cuda"))
    monkeypatch.setattr("pinna.gpu.find_spec", lambda _: None)
    with pytest.raises(pinna.PinnaError, match="extra 'cuda' is not installed"):
        import_module("pinna.views.cuda").Renderer()


def test_running_out_of_gpu_memory_is_said_in_words(monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(Cascade, "_observe", exhausted)
    with pytest.raises(pinna.PinnaError, match="GPU is out of memory"):
        list(pinna.predict(pinna.render(pinna.sample(1), pinna.Cameras.standard(1, 16))))
    with pytest.raises(pinna.PinnaError, match="`batch_size`"):
        pinna.train(arch="cascade", epochs=1, ears=2, views=1, size=16, device="cpu")
