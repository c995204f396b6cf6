from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Input, RigFile, Units

Side = StrEnum("Side", ["left", "right"])
Format = StrEnum("Format", ["ply", "stl", "obj", "glb"])


def run(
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
    side: Annotated[Side, typer.Option(help="A right ear is the mirror image in y.")] = Side.left,
    form: Annotated[Format, typer.Option("--format", help="The format of files in a folder.")] = Format.ply,
    rig: RigFile = None,
    units: Units = None,
    force: Force = False,
) -> None:
    """Turn parameters into triangle meshes, in mm.

    Example: pinna sample -n 1 | pinna mesh -o ear.ply
    """
    from pinna.files.meshes import WRITABLE, each_mesh, format_of, write_mesh, write_meshes
    from pinna.rig.meshing import mesh
    from pinna_cli.inputs import Source
    from pinna_cli.messages import counted
    from pinna_cli.outputs import Sink, claim, claim_folder, only_ear

    path, inputs = Path(output or "-"), Source(rig, units)
    if (output or "").endswith("/") or path.is_dir():
        write_meshes(claim_folder(path, force), each_mesh(counted(mesh(inputs.read(source), side, inputs.rig))), form)
    elif format_of(path) in WRITABLE:
        claim(path, force, [source])
        ear = only_ear(inputs.read(source), path, "use -o DIR/ or -o FILE.h5")
        write_mesh(path, next(each_mesh(mesh([ear], side, inputs.rig)))[1])
    elif str(path) == "-" or format_of(path) in ("h5", "hdf5"):
        Sink(path, "meshes.h5", force, [source]).write(mesh(inputs.read(source), side, inputs.rig))
    else:
        raise typer.BadParameter(f"end it in / or in one of h5, {', '.join(WRITABLE)}", param_hint="-o")
