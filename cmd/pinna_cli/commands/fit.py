from enum import StrEnum
from itertools import tee
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, RigFile, Scheduler, Unit

Side = StrEnum("Side", ["left", "right", "both"])
SEATINGS = {
    "head": "angles as on the scanned head",
    "frame": "angles from the file's own axes",
    "given": "angles as given",
    "assumed": "angles ASSUMED; give --rotation and --flare if you know them",
}


def run(
    scans: Annotated[
        list[Path], typer.Argument(metavar="SCAN...", help="A mesh or point cloud of an ear or a head, in any pose.")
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
    scheduler: Scheduler = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE|DIR/", help="Write this HDF5 file, not stdout.")
    ] = None,
    force: Force = False,
) -> None:
    """Find the ears in a scan and fit the model to them.

    Several scans need -o DIR/, and give a file each. Lengths are in mm.

    Example: pinna fit head.stl --side left | pinna mesh -o ear.ply
    """
    from functools import partial

    from pinna.cluster import cluster
    from pinna.errors import PinnaError
    from pinna.files.meshes import FileNames, read_scan
    from pinna.fitting.scans import attempt, fit, fit_batch
    from pinna.geometry.mesh import Mesh
    from pinna.rig.interface import default_rig
    from pinna_cli.inputs import load_rig, places
    from pinna_cli.messages import say
    from pinna_cli.outputs import Sink, claim_folder, claim_plot

    folder = output is not None and (output.endswith("/") or Path(output).is_dir())
    if units and ear_height:
        raise typer.BadParameter("--units and --ear-height both set the scale; give one")
    if len(scans) > 1 and (plot or not folder):
        raise typer.BadParameter("several scans need -o DIR/, and no --plot")
    if scheduler and rig:
        raise typer.BadParameter("Blender runs on this machine alone; leave it out", param_hint="--scheduler")
    targets: list[Path | None] = [Path(output) if output else None]
    if folder:
        places(scans)
        claim_folder(Path(str(output)), force=True).mkdir(exist_ok=True)
        targets = [Path(str(output), f"{name}.h5") for name in map(FileNames(), (scan.stem for scan in scans))]
    sinks = [Sink(target, "fit.h5", force, [*scans, rig]) for target in targets]
    if plot:
        claim_plot(plot, force, scans)
    own_rig, failures = load_rig(rig), 0
    options = {"ear_height": ear_height, "detail": not no_detail, "rotation": rotation, "flare": flare, "rig": own_rig}
    work = partial(attempt, partial(fit, side=str(side), units=units and str(units), **options))  # type: ignore[arg-type]

    def read(scan: Path) -> tuple[Mesh | PinnaError, str]:
        try:
            return read_scan(scan, units, say)[0], str(scan)
        except PinnaError as error:
            return error, str(scan)

    with cluster(scheduler, say) as workers:
        ours, theirs = tee(map(read, scans))
        for (shape, name), (fits, notes), sink in zip(ours, (workers.map if workers else map)(work, theirs), sinks):
            for note in notes:
                say(note)
            failures += not fits
            for ear in fits:
                whose = f"{name}: " * (len(scans) > 1)
                missing = f" (not {', '.join(ear.uncovered)})" * bool(ear.uncovered)
                say(
                    f"{whose}{ear.side} ear: {ear.residual:.2f} mm RMS, {ear.coverage:.0%} covered{missing};"
                    f" {SEATINGS[ear.seating]}"
                )
            if plot and fits:
                from pinna.report.fits import draw

                draw(plot, fits, own_rig or default_rig())
            if fits and isinstance(shape, Mesh):
                sink.write([fit_batch(fits, shape, Path(name).stem, own_rig)], private={*scans} - {Path(name)})
    if failures and len(scans) > 1:
        raise PinnaError(f"{failures} of {len(scans)} scans could not be fitted; the others are in {output}")
    raise typer.Exit(int(failures > 0))
