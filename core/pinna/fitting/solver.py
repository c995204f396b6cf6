"""The place from which `anatomy.variation` imports this."""

from pinna.fitting.gauss_newton import derivatives

__all__ = ["derivatives"]
