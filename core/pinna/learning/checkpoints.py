"""The files of a training run: its output, and the checkpoint beside it. This needs no torch."""

import os
from pathlib import Path

from pinna.data.network import StoredNetwork
from pinna.errors import PinnaError
from pinna.files import store


def checkpoint_of(output: Path) -> Path:
    return output.with_name(f"{output.stem}.checkpoint.h5")


def restart_count() -> str:
    """How often torchrun has restarted this run's processes."""
    return os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")


def run_to_resume(output: Path, resume: bool, force: bool) -> StoredNetwork | None:
    """The checkpoint to continue from, or None for a new run. A run that torchrun has restarted always continues."""
    path = checkpoint_of(output)
    if not path.exists():
        if resume:
            raise PinnaError(f"there is no {path} to resume; check `output`, or start without `resume`")
        return None
    if not resume and restart_count() == "0":
        if force:
            return None
        raise PinnaError(
            f"{path} holds an unfinished run; continue it with `resume=True`, or start over with `force=True`"
        )
    checkpoint = store.first(path).require(StoredNetwork)
    if checkpoint.progress is None:
        raise PinnaError(f"{checkpoint.source} is a finished network, not a checkpoint; train without `resume`")
    return checkpoint


def renders_its_ears(checkpoint: StoredNetwork) -> bool:
    """Whether a run has no dataset. The digest of its examples is then that of their rig."""
    return checkpoint.examples == checkpoint.rig
