"""Source positions by name or from a file."""

from pathlib import Path

import numpy as np

from pinna.data.directions import GRIDS, RADIUS_M, checked_grid, named_grid
from pinna.errors import PinnaError
from pinna.files import delimited
from pinna.files.sofa import read_positions

COLUMNS = "azimuth", "elevation", "radius"


def _from_csv(path: Path) -> np.ndarray:
    sheet = delimited.Sheet.read(path)
    lines, cells = sheet.columns()
    for name in COLUMNS:
        if name not in cells:
            raise PinnaError(f"{path} has no column {name}; give the header azimuth,elevation,radius (degrees, metres)")
    return np.transpose(
        [[sheet.number(cell, line, name) for cell, line in zip(cells[name], lines)] for name in COLUMNS]
    )


def read_grid(grid: str | Path, radius: float | None = None) -> np.ndarray:
    """(n, 3) in degrees and metres, from a name, a SOFA file or CSV. `radius` replaces their own."""
    if str(grid) in GRIDS:
        return named_grid(str(grid), RADIUS_M if radius is None else radius)
    if not (path := Path(grid)).exists():
        raise PinnaError(f"there is no grid {grid}; give a SOFA or CSV file, or one of {', '.join(GRIDS)}")
    positions = read_positions(path) if path.suffix.lower() == ".sofa" else _from_csv(path)
    return checked_grid(
        positions if radius is None else np.c_[positions[:, :2], np.full(len(positions), radius)], str(path)
    )
