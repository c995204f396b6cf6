"""Listeners' ranks of how far each setting of a sound lies from the first, which is the anchor."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pinna.errors import PinnaError
from pinna.files import delimited

LEAST_RANKED = 3  # any two points correlate perfectly

Ranks = dict[float, float]  # the mean rank by the setting's value


def checked_ranks(ranks: Mapping[float, float], settings: Sequence[float], source: str) -> Ranks:
    """Ranks by the values of the `settings`. They may come by those, or by the settings' numbers from 0."""
    unknown = [setting for setting in ranks if not np.isclose(setting, settings).any()]
    if unknown:
        if not ranks.keys() <= set(range(len(settings))):
            span = f"{settings[0]:g} to {settings[-1]:g}"
            raise PinnaError(
                f"{source} ranks the setting {unknown[0]:g}, which is none of the {len(settings)} from {span}"
            )
        ranks = {settings[int(number)]: rank for number, rank in ranks.items()}
    beside_anchor = [setting for setting in ranks if not np.isclose(setting, settings[0])]
    if len(beside_anchor) < LEAST_RANKED:
        raise PinnaError(f"{source} ranks fewer than three settings beside the anchor; add more")
    return dict(ranks)


def read_ranks(path: Path, settings: Sequence[float]) -> Ranks:
    """From a table with the columns `setting` and `rank`, and a row for each response."""
    sheet = delimited.Sheet.read(path)
    lines, cells = sheet.columns()
    for name in ("setting", "rank"):
        if name not in cells:
            raise PinnaError(f"{path} has no column {name}; give the header setting,rank")
    responses = defaultdict(list)
    for line, setting_cell, rank_cell in zip(lines, cells["setting"], cells["rank"]):
        rank = sheet.number(rank_cell, line, "rank")
        if not np.isfinite(rank):
            raise PinnaError(f"the rank in line {line} of {path} is {rank_cell}; give a number")
        responses[sheet.number(setting_cell, line, "setting")].append(rank)
    means = {setting: float(np.mean(ranks)) for setting, ranks in responses.items()}
    return checked_ranks(means, settings, str(path))
