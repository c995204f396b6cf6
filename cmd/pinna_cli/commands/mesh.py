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
    form: Annotated[Format, typer.Option("--format", help="The format of files in a folder.")] = Format.ply,
    rig: RigFile = None,
    units: Units = None,
    force: Force = False,
) -> None:
    """Turn parameters into triangle meshes.

    They are in mm, but for a fit, which lies on its scan. GLB is in metres, with +y up.

    Example: pinna sample -n 1 | pinna mesh -o ear.ply
    """
    from pinna.data.joining import only_ear
    from pinna.data.meshes import Meshes, each_mesh
    from pinna.files.meshes import WRITABLE, format_of, write_mesh, write_meshes
    from pinna.rig.meshing import mesh
    from pinna_cli.inputs import Source
    from pinna_cli.messages import counted
    from pinna_cli.outputs import Sink, claim, claim_folder

    def meshes(written_as: str) -> Iterator[Meshes]:
        inputs = Source([source], rig, units)
        for batch in mesh(inputs.read(source), side, inputs.rig, frame):
            if batch.parameters is None and frame == "ear":
                refuse_unused(context, "with a mesh that is no fit", "frame")
            yield batch.in_millimetres() if written_as == "glb" else batch  # GLB fixes its own unit

    path = Path(output or "-")
    if (output or "").endswith("/") or path.is_dir():
        write_meshes(claim_folder(path, force, [source]), each_mesh(counted(meshes(form))), form)
        return
    if form != format_of(path):
        refuse_unused(context, "without -o DIR/, as a file's name gives its format", "form")
    if format_of(path) in WRITABLE:
        ear = only_ear(
            meshes(format_of(path)), claim(path, force, [source]), "use -o DIR/ or -o FILE.h5, or choose a fit's --side"
        )
        write_mesh(path, ear.mesh())
    elif str(path) == "-" or format_of(path) in ("h5", "hdf5"):
        Sink(path, "meshes.h5", force, [source]).write(meshes("h5"))
    else:
        raise typer.BadParameter(f"end it in / or in one of h5, {', '.join(WRITABLE)}", param_hint="-o")
