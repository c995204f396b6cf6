import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import pinna
from pinna.blender.session import blender_python
from pinna_cli.messages import COMPILING

ROOT = Path(__file__).parents[1]

# Quick and the same every time. `--hypothesis-profile fuzz` searches for minutes, from new seeds.
settings.register_profile(
    "quick", max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), max_examples=3000, derandomize=False)
settings.load_profile("quick")
# A run in the background ignores Ctrl-C, and so would the commands that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
if "PYTEST_XDIST_WORKER" in os.environ:  # the other worker has the other core
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test is slow if it starts commands or Blender, and wherever it says so itself."""
    for item in items:
        if {"shell", "trained", "solved", "blend"} & set(item.fixturenames) or ROOT / "tests/cmd" in item.path.parents:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data():
    """The folder of real ears and format samples, which is not part of the project."""
    if not os.environ.get("PINNA_TEST_DATA"):
        pytest.skip("PINNA_TEST_DATA is not set")
    return Path(os.environ["PINNA_TEST_DATA"])


@pytest.fixture(scope="session")
def rig():
    return pinna.template()


@pytest.fixture(scope="session")
def draw():
    def parameters(n, **options):
        return np.vstack([batch.parameters for batch in pinna.sample(n, **options)])

    return parameters


class Shell:
    """Runs command lines as a user types them."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(self, line, hears_compiling=False):
        """Which test finds a kernel uncompiled is chance, so the line that says so is left out of `stderr`."""
        command = ["bash", "-o", "pipefail", "-c", line]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
        result = subprocess.run(command, cwd=self.folder, env=self.environment, timeout=600, **options)
        if not hears_compiling:
            result.stderr = "".join(said for said in result.stderr.splitlines(True) if COMPILING not in said)
        return result

    @staticmethod
    def next_message(process):
        """Of a running command, as text, but not that it is compiling."""
        return next(said for said in map(os.fsdecode, process.stderr) if COMPILING not in said)

    def __call__(self, line):
        result = self.run(line)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def refuses(self, line, *words, status=1):
        """The line fails with one message that has these words, and leaves no new file."""
        before = set(self.folder.iterdir())
        result = self.run(line)
        assert result.returncode == status, result.stderr
        assert len(result.stderr.splitlines()) == 1, result.stderr
        assert all(word in result.stderr for word in words), result.stderr
        assert set(self.folder.iterdir()) == before


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with a small dataset and a network that has learnt from it."""
    shell = Shell(tmp_path_factory.mktemp("trained"))
    shell("pinna sample -n 600 | pinna render --views 9 --size 32 | pinna pack -o dataset.h5")
    shell("pinna train dataset.h5 --arch cnn-reg --epochs 6")
    return shell.folder


@pytest.fixture(scope="session")
def solved(tmp_path_factory):
    """A folder with a head, and its HRTF at low frequencies."""
    shell = Shell(tmp_path_factory.mktemp("solved"))
    shell("pinna sample -n 1 | pinna head -o head.h5")
    shell("pinna hrtf head.h5 --highest 2500 --taps 128 --fineness 0.6 -o me.sofa")
    return shell.folder


@pytest.fixture(scope="session")
def blend(tmp_path_factory):
    """The built-in rig as a Blender file."""
    if not blender_python().is_file():
        pytest.skip("Blender's module is not installed; run make blender")
    from pinna.blender.rig import BlendRig

    BlendRig().save(path := tmp_path_factory.mktemp("blend") / "ear.blend")
    return path


@pytest.fixture(scope="session")
def other_blend(blend):
    """A rig that shares nothing with ours but its names."""
    subprocess.run([blender_python(), ROOT / "tests/other_rig.py", path := blend.with_name("other.blend")], check=True)
    return path
