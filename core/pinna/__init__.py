"""Parametric outer ears, their HRTFs, and sound metrics. Lengths are in mm, angles in degrees.

The public names are listed in __init__.pyi. They load on first use, so importing pinna costs nothing, and torch is
needed only for networks.
"""

import lazy_loader

from pinna.caching import ensure_cache

ensure_cache()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
