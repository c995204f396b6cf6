from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Inputs, RigFile


def run(
    sources: Inputs = None,
    width: Annotated[float | None, typer.Option(metavar="MM", help="From tragus to tragus.  [default: 148]")] = None,
    depth: Annotated[float | None, typer.Option(metavar="MM", help="From front to back.  [default: 201]")] = None,
    height: Annotated[float | None, typer.Option(metavar="MM", help="From chin to crown.  [default: 212]")] = None,
    shoulder_width: Annotated[
        float | None, typer.Option(metavar="MM", help="Add a torso, so wide across the upper arms.  [usual: 470]")
    ] = None,
    shoulder_drop: Annotated[
        float | None, typer.Option(metavar="MM", help="Add a torso, so far under the canals.  [usual: 160]")
    ] = None,
    as_scanned: Annotated[bool, typer.Option("--as-scanned", help="Leave out a fit's restoration.")] = False,
    rig: RigFile = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write HDF5 or a mesh file, not stdout.")
    ] = None,
    force: Force = False,
) -> None:
    """Stitch one or two ears to a closed head, and record its microphones.

    The head is the scan's own where a fit saw a whole one. Otherwise, or if a size is given, it is smooth. A lone ear
    is mirrored. Fitted ears are restored where the scanner could not see.

    Example: pinna fit scan.ply | pinna head | pinna hrtf -o me.sofa
    """
    from pinna.data.head import Head
    from pinna.files.mesh_writing import WRITABLE, write_mesh
    from pinna.files.names import format_of
    from pinna.heads.making import head
    from pinna_cli.claims import claim
    from pinna_cli.inputs import Source
    from pinna_cli.messages import say
    from pinna_cli.outputs import Sink

    def make_head() -> Head:
        inputs = Source(sources, rig)
        shoulders = {"shoulder_width": shoulder_width, "shoulder_drop": shoulder_drop}
        return head(inputs, width, depth, height, inputs.rig, say, as_scanned=as_scanned, **shoulders)

    if output and format_of(output) in WRITABLE:
        claim(output, force, sources)
        made = make_head()
        write_mesh(output, made.mesh)
        options = (f"--microphone {x:.2f},{y:.2f},{z:.2f}" for x, y, z in made.microphones.values())
        say(f"a mesh file leaves out the microphones; give `pinna hrtf` {' '.join(options)}")
    else:
        sink = Sink(output, "head.h5", force, sources)
        sink.write([make_head().batch()])
