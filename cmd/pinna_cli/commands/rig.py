from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Json, RigFile, Units, refuse_unused


def run(
    context: typer.Context,
    source: Annotated[
        Path | None, typer.Argument(metavar="[IN]", help="One ear's parameters (- for stdin), to pose the .blend.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="A .blend for the rig, or a table.")
    ] = None,
    rig: RigFile = None,
    units: Units = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """List the 144 parameters, or write the rig for Blender.

    `sample` draws each within default ± reach. Files must keep between low and high.

    Example: pinna rig -o ear.blend
    """
    from pinna.data.joining import only_ear
    from pinna.data.parameters import DEFAULT, PARAMETERS
    from pinna.rig.interface import default_rig, matching_rig
    from pinna_cli.inputs import Source
    from pinna_cli.outputs import TableSink, claim, parameters_alone

    if not source:
        refuse_unused(context, "without an ear to pose", "units")
    inputs = Source([source], rig, units)
    if output is None or output.suffix.lower() != ".blend":
        if source:
            raise typer.BadParameter("an ear can only pose a Blender file; add -o FILE.blend")
        lacks = (inputs.rig or default_rig()).lacks
        TableSink(output, json, force, [rig]).write([asdict(p) for p, lacking in zip(PARAMETERS, lacks) if not lacking])
        return

    from pinna.blender.rig import BlendRig

    refuse_unused(context, "for a Blender file", "json")
    claim(output, force, [source, rig])
    pose = DEFAULT
    if source:
        ear = only_ear(parameters_alone(inputs.read(source)), output, "choose one")
        matching_rig(ear.rig, ear.source, inputs.rig)
        pose = ear.parameters[0]
    (inputs.rig if isinstance(inputs.rig, BlendRig) else BlendRig()).save(output, pose)
