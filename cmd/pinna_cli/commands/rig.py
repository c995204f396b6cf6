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
    from pinna.files.names import format_of
    from pinna.rig.listing import parameter_table
    from pinna_cli.claims import claim
    from pinna_cli.inputs import Source
    from pinna_cli.messages import say
    from pinna_cli.outputs import TableSink

    if not source:
        refuse_unused(context, "without an ear to pose", "units")
    inputs = Source([source], rig, units)
    if output is None or format_of(output) != "blend":
        if source:
            raise typer.BadParameter("an ear can only pose a Blender file; add -o FILE.blend")
        TableSink(output, json, force, [rig]).write(parameter_table(inputs.rig))
        return

    from pinna.exchange.blend_files import write_rig

    refuse_unused(context, "for a Blender file", "json")
    claim(output, force, [source, rig])
    write_rig(output, inputs if source else None, inputs.rig, say)
