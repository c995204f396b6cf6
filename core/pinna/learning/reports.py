"""What a training run tells of its progress. This needs no torch."""

from dataclasses import dataclass

from pinna.data.cameras import Cameras


@dataclass(frozen=True)
class TrainingPlan:
    """What a run has set out to do."""

    arch: str
    weights: int  # how many it learns
    device: str  # such as "cpu" or "cuda:0"
    processes: int  # more than 1 under torchrun
    epochs: int
    training_ears: int  # in each epoch
    validation_ears: int
    cameras: Cameras
    is_slow: bool  # an architecture that is meant for a GPU runs on a CPU

    @property
    def total_ears(self) -> int:
        """In all epochs."""
        return self.epochs * self.training_ears


@dataclass(frozen=True)
class TrainingReport:
    """How far a run of `train` has come.

    - `plan`: the same in all reports: `arch`, `weights`, `device`, `processes`, `epochs`, `training_ears`,
      `validation_ears`, `total_ears` and `cameras`.
    - `epoch`: the one that is running, from 1.
    - `ears`: those trained on so far, in all epochs.
    - `loss`: the mean training loss of this epoch so far. On a GPU it is up to 31 batches old within an epoch.
    - `validation`: the validation loss if the epoch has just ended, and else None.
    """

    plan: TrainingPlan
    epoch: int
    ears: int
    loss: float
    validation: float | None = None
