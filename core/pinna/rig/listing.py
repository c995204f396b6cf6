"""A rig's parameters as a table."""

from dataclasses import asdict

from pinna.data.parameters import PARAMETERS
from pinna.data.table import Table
from pinna.rig.interface import Rig, default_rig


def parameter_table(rig: Rig | None = None) -> Table:
    """List the parameters of `rig`, by default the 144 of the built-in one.

    Each row has a parameter's `name`, `group` and `unit`. `sample` draws it within `default` ± `reach`, and no ear may
    take it below `low` or above `high`. Shape keys that the rig lacks are left out.
    """
    lacks = (rig or default_rig()).lacks
    rows = (asdict(parameter) for parameter, lacking in zip(PARAMETERS, lacks) if not lacking)
    return Table.of(row | {name: float(row[name]) for name in ("default", "reach", "low", "high")} for row in rows)
