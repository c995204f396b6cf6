"""Rigs and ears as files for Blender."""

from pathlib import Path

from pinna.aliases import Note
from pinna.blender.rig import BlendRig
from pinna.data.joining import only_ear
from pinna.data.parameters import DEFAULT
from pinna.data.record import Records
from pinna.errors import warn
from pinna.exchange.parameter_tables import parameters_alone
from pinna.rig.interface import Rig, matching_rig


def write_rig(path: str | Path, ear: Records | None = None, rig: Rig | None = None, note: Note = warn) -> None:
    """Write a rig as a `.blend` file, at rest or posed as one ear.

    `ear` is `Ears` with a single row, or batches with one in all. It is posed on its own rig, even if that is one of an
    earlier release. `rig` is needed for an ear of a rig of your own; without an ear it is the rig to write, by default
    the built-in one. `note` hears what the ear held besides its parameters, which the file leaves out.
    """
    parameters = DEFAULT
    if ear is not None:
        row = only_ear(parameters_alone(ear, note), path, "choose one")
        rig = matching_rig(row.rig, row.source, rig)
        parameters = row.parameters[0]
    in_blender = rig if isinstance(rig, BlendRig) else BlendRig(built_in=rig)
    in_blender.save(path, parameters)
