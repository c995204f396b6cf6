from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Inputs, RigFile


def run(
    sources: Inputs = None,
    width: Annotated[float | None, typer.Option(metavar="MM", help="From tragus to tragus.  [default: 148]")] = None,
    depth: Annotated[float | None, typer.Option(metavar="MM", help="From front to back.  [default: 201]")] = None,
    height: Annotated[float | None, typer.Option(metavar="MM", help="From chin to crown.  [default: 212]")] = None,
    rig: RigFile = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write HDF5 or a mesh file, not stdout.")
    ] = None,
    force: Force = False,
) -> None:
    """Stitch one or two ears to a closed head, and record its microphones.

    The head is the scan's own where a fit saw a whole one. Otherwise, or if a size is given, it is smooth. A lone ear
    is mirrored.

    Example: pinna fit scan.ply | pinna head | pinna hrtf -o me.sofa
    """
    from pinna.files.meshes import WRITABLE, format_of, write_mesh
    from pinna.heads.making import head
    from pinna_cli.inputs import Source
    from pinna_cli.messages import say
    from pinna_cli.outputs import Sink, claim

    plain = output and format_of(output) in WRITABLE and claim(output, force, sources)
    sink = None if plain else Sink(output, "head.h5", force, sources)
    inputs = Source(sources, rig)
    made = head(inputs.read_all(sources), width, depth, height, inputs.rig, say)
    if sink:
        sink.write([made.batch()])
    elif output:
        write_mesh(output, made.mesh)
        options = (f"--microphone {x:.2f},{y:.2f},{z:.2f}" for x, y, z in made.microphones.values())
        say(f"a mesh file leaves out the microphones; give `pinna hrtf` {' '.join(options)}")
