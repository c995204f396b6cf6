from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Inputs, RigFile, Units, refuse_unused

Layout = StrEnum("Layout", ["plain", "v3"])


def run(
    context: typer.Context,
    sources: Inputs = None,
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="FILE|DIR/", help="A .csv, or for v3 a folder; stdout otherwise."),
    ] = None,
    layout: Annotated[Layout, typer.Option(help="A row for each ear, or BezierPPM's file for one ear.")] = Layout.plain,
    lossy: Annotated[
        bool, typer.Option("--lossy", help="Let v3 drop shape.lobulus_form, which it cannot hold.")
    ] = False,
    rig: RigFile = None,
    units: Units = None,
    force: Force = False,
) -> None:
    """Write parameters as CSV.

    Every command reads such tables back, and BezierPPM's v1, v2 and v3 files too.

    Example: pinna sample -n 1 | pinna table --layout v3 -o ear.csv
    """
    import io

    from pinna import write_parameters
    from pinna.files.names import HDF5_FORMATS, format_of, names_a_folder
    from pinna_cli.claims import claim, claim_folder
    from pinna_cli.inputs import Source
    from pinna_cli.messages import say
    from pinna_cli.stdout import print_text

    if layout == "plain":
        refuse_unused(context, "in the plain layout, which holds every parameter", "lossy")
    output = None if output == "-" else output
    if output:
        to_folder = names_a_folder(output)
        if (to_folder and layout == "plain") or format_of(Path(output)) in HDF5_FORMATS:
            raise typer.BadParameter("name a .csv file; `pinna cat` writes HDF5", param_hint="-o")
        (claim_folder if to_folder else claim)(Path(output), force, sources)
    ears = Source(sources, rig, units)
    text = io.StringIO()  # a table is printed only once it is complete
    write_parameters(output or text, ears, layout, lossy, ears.rig, say)
    if not output:
        print_text(text.getvalue())
