from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Output, RigFile, Unit

Side = StrEnum("Side", ["left", "right", "both"])
SEATINGS = {
    "head": "angles from the head",
    "frame": "angles as it lies in the file",
    "given": "angles as given",
    "assumed": "angles ASSUMED; give --rotation and --flare if you know them",
}


def run(
    scan: Annotated[
        Path, typer.Argument(metavar="SCAN", help="A mesh or point cloud of an ear or a head, in any pose.")
    ],
    side: Annotated[Side, typer.Option(help="Which of the ears found to keep.")] = Side.both,
    units: Annotated[
        Unit | None, typer.Option(help="The scan's unit.  [default: the one that gives a human ear]")
    ] = None,
    ear_height: Annotated[
        float | None, typer.Option(min=30, max=100, metavar="MM", help="For a scan with no true scale.")
    ] = None,
    no_detail: Annotated[bool, typer.Option("--no-detail", help="The 144 parameters alone.")] = False,
    rotation: Annotated[
        float | None, typer.Option(min=-20, max=50, metavar="DEG", help="How far the ear leans back.")
    ] = None,
    flare: Annotated[
        float | None, typer.Option(min=0, max=70, metavar="DEG", help="How far it stands off the head.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the overlay and an error map (.png, .pdf, .svg).")
    ] = None,
    rig: RigFile = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Find the ears in a scan and fit the model to them.

    Example: pinna fit head.stl --side left | pinna mesh -o ear.ply
    """
    from pinna.files.meshes import read_mesh
    from pinna.fitting.scans import fit, fit_batch
    from pinna.rig.interface import default_rig
    from pinna_cli.inputs import load_rig
    from pinna_cli.messages import say
    from pinna_cli.outputs import Sink, claim_plot

    if units and ear_height:
        raise typer.BadParameter("--units and --ear-height both set the scale; give one")
    sink = Sink(output, "fit.h5", force, [scan, rig])
    if plot:
        claim_plot(plot, force, [scan])
    shape, used = read_mesh(scan), load_rig(rig) or default_rig()
    fits = fit(shape, side, units, ear_height, not no_detail, rotation, flare, used, str(scan), say)
    for ear in fits:
        missing = f" (not {', '.join(ear.uncovered)})" if ear.uncovered else ""
        say(f"{ear.side} ear: {ear.residual:.2f} mm RMS, {ear.coverage:.0%} covered{missing}; {SEATINGS[ear.seating]}")
    if plot:
        from pinna.report.fits import draw

        draw(plot, fits, used)
    sink.write([fit_batch(fits, shape, scan.stem, used)])
