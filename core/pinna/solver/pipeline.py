"""From a head to its HRTF in one call."""

import numpy as np

from pinna.aliases import Note
from pinna.data.head import Head
from pinna.data.hrtf import Hrtf
from pinna.errors import warn
from pinna.gpu import own_kernels_on_gpu
from pinna.heads.checking import checked
from pinna.solver.responses import responses
from pinna.solver.simulation import Simulation
from pinna.solver.solution import Settings, Solution


def solve(
    head: Head, settings: Settings | None = None, ear: str = "both", device: str = "auto", note: Note = warn
) -> Solution:
    """Check, grade and solve a head, for its "left" or "right" ear or "both"."""
    own_kernels_on_gpu(device)  # a device that cannot be used is refused before any work
    solution = Solution.planned(checked(head, ear, note), settings or Settings(), note)
    for _ in Simulation(solution, device=device).steps():
        pass
    return solution


def hrtf(
    head: Head,
    settings: Settings | None = None,
    ear: str = "both",
    positions: np.ndarray | None = None,
    device: str = "auto",
    note: Note = warn,
) -> Hrtf:
    """At positions (n, 3) in degrees and metres, by default on the whole sphere. `note` hears what was repaired."""
    return responses(solve(head, settings, ear, device, note), positions)
