"""From a head to its HRTF in one call."""

import numpy as np

from pinna.acoustics.checking import checked
from pinna.acoustics.head import Head
from pinna.acoustics.responses import responses
from pinna.acoustics.simulation import Simulation
from pinna.acoustics.solution import Settings, Solution
from pinna.aliases import Note
from pinna.data.hrtf import Hrtf
from pinna.gpu import own_kernels_on_gpu


def solve(
    head: Head, settings: Settings | None = None, ear: str = "both", device: str = "auto", note: Note = str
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
    note: Note = str,
) -> Hrtf:
    """At positions (n, 3) in degrees and metres, by default on the whole sphere. `note` hears what was repaired."""
    return responses(solve(head, settings, ear, device, note), positions)
