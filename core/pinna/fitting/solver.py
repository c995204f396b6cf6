"""The names under which `anatomy.variation` imports these."""

from pinna.fitting.gauss_newton import POSE_MASK as PLACED
from pinna.fitting.gauss_newton import derivatives

__all__ = ["PLACED", "derivatives"]
