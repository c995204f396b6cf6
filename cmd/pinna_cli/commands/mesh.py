from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Input, RigFile, Units, refuse_unused

Side = StrEnum("Side", ["left", "right"])
Frame = StrEnum("Frame", ["scan", "ear"])
Format = StrEnum("Format", ["ply", "stl", "obj", "glb"])


def run(
    context: typer.Context,
    source: Input = None,
    output: Annotated[
        str | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE|DIR/",
            help="A .ply, .stl, .obj or .glb for one ear; a folder or .h5 for any number.",
        ),
    ] = None,
    side: Annotated[
        Side | None, typer.Option(help="Of a fit, that ear. Other ears are left, or mirrored in y.")
    ] = None,
    frame: Annotated[Frame, typer.Option(help="Of a fit: the scan's frame and unit, or ours.")] = Frame.scan,
    restored: Annotated[bool, typer.Option("--restored", help="Of a fit: with what the scanner missed.")] = False,
    form: Annotated[Format, typer.Option("--format", help="The format of files in a folder.")] = Format.ply,
    rig: RigFile = None,
    units: Units = None,
    force: Force = False,
) -> None:
    """Turn parameters into triangle meshes.

    They are in mm, but for a fit, which lies on its scan. GLB is in metres, with +y up.

    Example: pinna sample -n 1 | pinna mesh -o ear.ply
    """
    from pinna import Meshes, mesh, write_meshes
    from pinna.files.mesh_writing import WRITABLE
    from pinna.files.names import HDF5_FORMATS, format_of, names_a_folder
    from pinna_cli.claims import claim, claim_folder
    from pinna_cli.inputs import Source
    from pinna_cli.messages import counted
    from pinna_cli.outputs import Sink

    def meshes() -> Iterator[Meshes]:
        ears = Source([source], rig, units)
        for batch in mesh(ears, side, ears.rig, frame, restored):
            if batch.parameters is None and frame == "ear":
                refuse_unused(context, "with a mesh that is no fit", "frame")
            yield batch

    output = output or "-"
    path = Path(output)
    if names_a_folder(output):
        claim_folder(path, force, [source])
        write_meshes(output, counted(meshes()), form)
        return
    if form != format_of(path):
        refuse_unused(context, "without -o DIR/, as a file's name gives its format", "form")
    if format_of(path) in WRITABLE:
        write_meshes(claim(path, force, [source]), meshes())
    elif output == "-" or format_of(path) in HDF5_FORMATS:
        Sink(path, "meshes.h5", force, [source]).write(meshes())
    else:
        raise typer.BadParameter(f"end it in / or in one of h5, {', '.join(WRITABLE)}", param_hint="-o")
