from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import (
    DepthNoise,
    DistanceError,
    Force,
    Holes,
    Input,
    Jitter,
    LampJitter,
    Output,
    Processor,
    RigFile,
    Scheduler,
    Seed,
    Units,
    ViewCount,
)

Engine = StrEnum("Engine", ["fast", "cycles"])
Lighting = StrEnum("Lighting", ["camera", "area"])


def run(
    source: Input = None,
    views: Annotated[ViewCount, typer.Option(help="Number of cameras.")] = ViewCount["25"],
    size: Annotated[int, typer.Option(metavar="PX", help="Pixels a side, from 8 to 1024.")] = 256,
    engine: Annotated[Engine, typer.Option(help="pinna's rasteriser, or Blender's path tracer.")] = Engine.fast,
    lighting: Annotated[
        Lighting, typer.Option(help="Cycles: a lamp at the camera, or BezierPPM's fixed one.")
    ] = Lighting.camera,
    samples: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cycles: per pixel.  [default: 1, or 16 for area]")
    ] = None,
    denoise: Annotated[bool | None, typer.Option(help="Cycles: the denoiser.  [default: only for area]")] = None,
    device: Annotated[Processor, typer.Option(help="auto takes a GPU for Cycles, and else the CPU.")] = Processor.auto,
    jitter: Jitter = None,
    distance_error: DistanceError = None,
    lamp_jitter: LampJitter = None,
    depth_noise: DepthNoise = None,
    holes: Holes = None,
    seed: Seed = 0,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="Write PNG and OpenEXR files here too.")] = None,
    scheduler: Scheduler = None,
    rig: RigFile = None,
    units: Units = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Render grey images and depth of parameters or meshes.

    The cameras stand 200 mm from the origin and aim at it, so a mesh must be a left ear with its canal there.
    Flaws are drawn for each view, and the file keeps the nominal cameras.

    Example: pinna sample | pinna render --views 9 --size 128 -o views.h5
    """
    from pinna.data.cameras import Cameras
    from pinna.views.cycles import Cycles
    from pinna.views.flaws import Flaws
    from pinna.views.rendering import render
    from pinna_cli.claims import claim_folder
    from pinna_cli.history import stamped
    from pinna_cli.inputs import Source
    from pinna_cli.messages import counted, say
    from pinna_cli.outputs import Sink
    from pinna_cli.stdout import watched

    if engine == "fast" and (lighting != "camera" or samples or denoise):
        raise typer.BadParameter("--lighting, --samples and --denoise need --engine cycles")
    if scheduler and (engine == "cycles" or rig):
        raise typer.BadParameter("Blender runs on this machine alone; leave it out", param_hint="--scheduler")
    cycles = Cycles(str(lighting), samples, denoise) if engine == "cycles" else None
    flaws = Flaws(
        jitter=jitter or 0,
        distance_error=distance_error or 0,
        lamp_jitter=lamp_jitter or 0,
        depth_noise=depth_noise or 0,
        holes=holes or 0,
    )
    used_seed = seed if flaws else None

    images_alone = images and not output and watched()
    sink = None if images_alone else Sink(output, "views.h5", force, [source, rig])
    if images:
        claim_folder(images, force, [source])
    cameras = Cameras.standard(int(views), size)
    inputs = Source([source], rig, units)

    batches = render(inputs.read(source), cameras, inputs.rig, flaws, seed, str(device), scheduler, cycles, say)
    batches = stamped(batches, used_seed)
    if images:
        from pinna.exchange.folder_writing import write_folder

        batches = write_folder(images, batches)
    if sink:
        sink.write(batches, used_seed)
    else:
        for _ in counted(batches):  # the folder is written as they pass
            pass
