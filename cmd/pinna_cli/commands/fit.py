from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinna_cli.options import Force, RigFile, Scheduler, Unit

if TYPE_CHECKING:
    from pinna.fitting.fitted import Fit

Side = StrEnum("Side", ["left", "right", "both"])
SEATINGS = {
    "head": "angles as on the scanned head",
    "frame": "angles from the file's own axes",
    "given": "angles as given",
    "assumed": "angles ASSUMED",
}


def _summary(ear: Fit) -> str:
    import numpy as np

    covered = f"{ear.coverage:.0%} covered"
    if ear.uncovered:
        covered += f" (not {', '.join(ear.uncovered)})"
    if ear.restoration is not None:
        covered += f", restored by up to {np.linalg.norm(ear.restoration, axis=1).max():.1f} mm"
    return f"{ear.side} ear: {ear.residual:.2f} mm RMS, {covered}; {SEATINGS[ear.seating]}"


def _files_in(folder: Path, scans: list[Path]) -> list[Path]:
    """A file for each scan, once all scans are known to exist and the folder has been made."""
    from pinna.files.names import FileNames
    from pinna_cli.claims import claim_folder
    from pinna_cli.inputs import places

    places(scans)
    claim_folder(folder, force=True).mkdir(exist_ok=True)
    unique_name = FileNames()
    return [folder / f"{unique_name(scan.stem)}.h5" for scan in scans]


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
    keep_pitch: Annotated[
        bool,
        typer.Option("--keep-pitch", help="Take a whole head as level in the file's own axes."),
    ] = False,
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
    """Find the ears in a scan and fit the model to them, restoring the hollows that the scanner could not see.

    Several scans need -o DIR/, and give a file each. Lengths are in mm.

    Example: pinna fit head.stl --side left | pinna mesh -o ear.ply
    """
    from pinna.errors import PinnaError
    from pinna.files.names import names_a_folder
    from pinna.fitting.scan_files import fit_scans
    from pinna_cli.claims import claim_plot
    from pinna_cli.inputs import load_rig
    from pinna_cli.messages import say
    from pinna_cli.outputs import Sink

    several = len(scans) > 1
    target = Path(output) if output else None
    to_folder = output is not None and names_a_folder(output)
    if units and ear_height:
        raise typer.BadParameter("--units and --ear-height both set the scale; give one")
    if several and (plot or not to_folder):
        raise typer.BadParameter("several scans need -o DIR/, and no --plot")
    if scheduler and rig:
        raise typer.BadParameter("Blender runs on this machine alone; leave it out", param_hint="--scheduler")
    targets = _files_in(target or Path(), scans) if to_folder else [target]
    sinks = [Sink(file, "fit.h5", force, [*scans, rig]) for file in targets]
    if plot:
        claim_plot(plot, force, scans)

    own_rig = load_rig(rig)
    results = fit_scans(
        scans,
        side=str(side),
        units=str(units) if units else None,
        ear_height=ear_height,
        detail=not no_detail,
        rotation=rotation,
        flare=flare,
        rig=own_rig,
        scheduler=scheduler,
        note=say,
        keep_pitch=keep_pitch,
    )
    failures = 0
    for result, sink in zip(results, sinks):
        if result.record is None:
            say(str(result.error))
            failures += 1
            continue
        for ear in result.ears:
            say(f"{result.path}: {_summary(ear)}" if several else _summary(ear))
        if plot:
            from pinna.report.fits import plot_fits

            plot_fits(plot, result.ears, own_rig)
        sink.write([result.record], private={*scans} - {result.path})
    if failures and several:
        raise PinnaError(f"{failures} of {len(scans)} scans could not be fitted; the others are in {output}")
    if failures:
        raise typer.Exit(1)
