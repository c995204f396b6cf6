"""From a head to its HRTF in one call."""

import numpy as np

from pinna.acoustics.checking import checked
from pinna.acoustics.head import Head
from pinna.acoustics.responses import responses
from pinna.acoustics.simulation import Simulation
from pinna.acoustics.solution import Settings, Solution
from pinna.data.hrtf import Hrtf


def solve(head: Head, settings: Settings | None = None, ear: str = "both", device: str = "auto") -> Solution:
    """Check, grade and solve a head, for its "left" or "right" ear or "both"."""
    solution = Solution.planned(checked(head, ear), settings or Settings())
    for _ in Simulation(solution, device=device).steps():
        pass
    return solution


def hrtf(
    head: Head,
    settings: Settings | None = None,
    ear: str = "both",
    positions: np.ndarray | None = None,
    device: str = "auto",
) -> Hrtf:
    """At positions (n, 3) in degrees and metres, by default on the whole sphere."""
    return responses(solve(head, settings, ear, device), positions)
