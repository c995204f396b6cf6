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

    from pinna.data.joining import only_ear
    from pinna.exchange.parameter_tables import NOT_IN_V3, PlainWriter, v3_text, write_plain
    from pinna.files.atomic import new_file, new_folder
    from pinna.files.meshes import FileNames
    from pinna.rig.interface import matching_rig
    from pinna_cli.inputs import Source
    from pinna_cli.messages import say
    from pinna_cli.outputs import claim, claim_folder, parameters_alone, print_text

    if layout == "plain":
        refuse_unused(context, "in the plain layout, which holds every parameter", "lossy")
    path = None if output in (None, "-") else Path(output or "")
    folder = path is not None and (str(output).endswith("/") or path.is_dir())
    if path and ((folder and layout == "plain") or path.suffix.lower() in (".h5", ".hdf5")):
        raise typer.BadParameter("name a .csv file; `pinna cat` writes HDF5", param_hint="-o")
    if path:
        claim_folder(path, force, sources) if folder else claim(path, force, sources)
    inputs = Source(sources, rig, units)
    batches = parameters_alone(inputs.read_all(sources))
    if layout == "plain" and path:
        write_plain(path, batches)
    elif layout == "plain":
        writer = PlainWriter(text := io.StringIO())
        for batch in batches:
            writer.write(batch)
        print_text(text.getvalue())
    else:
        texts = (
            (ear, v3_text(ear, parameters, matching_rig(batch.rig, batch.source, inputs.rig), lossy))
            for batch in (batches if folder else [only_ear(batches, path or "a v3 table", "use -o DIR/")])
            for ear, parameters in zip(batch.id, batch.parameters)
        )
        if path is None:
            print_text(next(texts)[1])
        else:
            names = FileNames()
            with (new_folder if folder else new_file)(path) as part:
                for ear, content in texts:
                    (part / f"{names(ear)}.csv" if folder else part).write_text(content)
        if lossy:
            say(f"left out {NOT_IN_V3}")
