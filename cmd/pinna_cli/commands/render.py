from enum import StrEnum
from typing import Annotated

import typer

from pinna_cli.options import Force, Input, Output, Unit, Units, ViewCount

Engine = StrEnum("Engine", ["fast"])


def run(
    source: Input = None,
    views: Annotated[ViewCount, typer.Option(help="Number of cameras.")] = ViewCount["25"],
    size: Annotated[int, typer.Option(metavar="PX", help="Pixels a side, from 8 to 1024.")] = 256,
    engine: Annotated[Engine, typer.Option(help="The renderer.")] = Engine.fast,
    units: Units = Unit.mm,
    output: Output = None,
    force: Force = False,
) -> None:
    """Render grey images and depth of parameters or meshes.

    The cameras stand 200 mm from the origin and aim at it, so a mesh must be a left ear with its canal there.

    Example: pinna sample | pinna render --views 9 --size 128 -o views.h5
    """
    from pinna.views.cameras import Cameras
    from pinna.views.rendering import render
    from pinna_cli.inputs import read
    from pinna_cli.outputs import Sink

    sink = Sink(output, "views.h5", force, [source])
    sink.write(render(read(source, units), Cameras.standard(int(views), size)))
