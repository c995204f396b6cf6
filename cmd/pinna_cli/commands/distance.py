from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Json, RigFile, TableOutput, Units, refuse_unused


def run(
    context: typer.Context,
    a: Annotated[Path | None, typer.Argument(metavar="[A]", help="Predictions, or the shapes to score.")] = None,
    b: Annotated[Path | None, typer.Argument(metavar="[B]", help="Their targets.")] = None,
    surface: Annotated[bool, typer.Option("--surface", help="Measure to triangles, not to vertices.")] = False,
    regions: Annotated[bool, typer.Option("--regions", help="Add a row for each anatomical region.")] = False,
    error_mesh: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write A coloured by error (.ply, .obj, .glb); of many, the worst."),
    ] = None,
    in_order: Annotated[bool, typer.Option("--in-order", help="Pair the ears of A and B by row, not by id.")] = False,
    rig: RigFile = None,
    units: Units = None,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Measure how far shapes lie from their targets, in mm.

    A and B are mesh files, point clouds, meshes or parameters. Predictions carry their own targets, and are shown
    beside the unchanged template. Mean and median are taken in the direction with the larger maximum.

    Example: pinna distance pred.ply target.ply
    """
    from pinna import score
    from pinna_cli.claims import claim
    from pinna_cli.inputs import Source, place
    from pinna_cli.messages import counted, say
    from pinna_cli.outputs import TableSink

    if b is None:
        refuse_unused(context, "with one input", "in_order")
    sink = TableSink(output, json, force, [a, b])
    if error_mesh:
        claim(error_mesh, force, [a, b])
    inputs = Source([a, b] if b else [a], rig, units)
    targets = place(b) if b else None
    sink.write(score(counted(inputs.read(a)), targets, surface, regions, in_order, error_mesh, inputs.rig, units, say))
