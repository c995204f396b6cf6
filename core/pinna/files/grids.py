"""Source positions by name or from a file."""

from pathlib import Path

import numpy as np

from pinna.data.directions import GRIDS, RADIUS_M, checked_grid, named_grid
from pinna.errors import PinnaError
from pinna.files import delimited
from pinna.files.names import format_of
from pinna.files.sofa import read_positions

COLUMNS = "azimuth", "elevation", "radius"


def _from_csv(path: Path) -> np.ndarray:
    sheet = delimited.Sheet.read(path)
    lines, cells = sheet.columns()
    for name in COLUMNS:
        if name not in cells:
            raise PinnaError(f"{path} has no column {name}; give the header azimuth,elevation,radius (degrees, metres)")
    columns = [[sheet.number(cell, line, name) for cell, line in zip(cells[name], lines)] for name in COLUMNS]
    return np.transpose(columns)


def _at_radius(positions: np.ndarray, radius: float | None) -> np.ndarray:
    if radius is None:
        return positions
    angles = positions[:, :2]
    return np.c_[angles, np.full(len(angles), radius)]


def read_grid(grid: str | Path, radius: float | None = None) -> np.ndarray:
    """Source positions (n, 3): azimuth and elevation in degrees, and the radius in metres.

    `grid` is "sphere", "horizontal" or "median", a SOFA file, or CSV with the header azimuth,elevation,radius.
    `radius`, in metres, replaces a file's own, or the 1.5 m of a named grid.
    """
    if str(grid) in GRIDS:
        return named_grid(str(grid), RADIUS_M if radius is None else radius)
    path = Path(grid)
    if not path.exists():
        raise PinnaError(f"there is no grid {grid}; give a SOFA or CSV file, or one of {', '.join(GRIDS)}")
    positions = read_positions(path) if format_of(path) == "sofa" else _from_csv(path)
    return checked_grid(_at_radius(positions, radius), str(path))


def source_positions(given: np.ndarray | str | Path | None, radius: float | None = None) -> np.ndarray:
    """The same from whatever a caller may give: such rows, a name or a file, or None for the whole sphere."""
    if given is None:
        return read_grid("sphere", radius)
    if isinstance(given, str | Path):
        return read_grid(given, radius)
    rows = checked_grid(np.asarray(given), "the grid")
    return checked_grid(_at_radius(rows, radius), "the grid")
