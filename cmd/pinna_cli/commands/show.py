from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Input, RigFile, Units


def run(
    source: Input = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE.png", help="Draw it too.")] = None,
    ears: Annotated[int, typer.Option("-n", min=1, max=32, metavar="N", help="Draw this many ears at most.")] = 4,
    rig: RigFile = None,
    units: Units = None,
    force: Force = False,
) -> None:
    """Describe a file with its history, and draw it.

    Views become a contact sheet, parameters and meshes shaded ears, tables box plots, and networks loss curves.

    Example: pinna sample -n 1 | pinna show -o ear.png
    """
    from pinna.errors import printable
    from pinna.files.meshes import format_of
    from pinna.files.parameter_tables import holds_parameters
    from pinna.files.tables import read_any
    from pinna.report.description import describe
    from pinna_cli.inputs import TEXT, Source, is_foreign, place
    from pinna_cli.outputs import claim, print_text

    if output:
        claim(output, force, [source])
    inputs = Source(rig, units)
    scores = source is not None and format_of(source) in TEXT and source.is_file() and not holds_parameters(source)
    description = describe(inputs.read(source) if is_foreign(source) and not scores else read_any(place(source)), ears)
    if output:
        from pinna.report.drawing import draw

        draw(description.head, output, inputs.rig)
    width = max(len(label) for label, _ in description.facts)
    print_text("".join(printable(f"{label:{width}}  {text}") + "\n" for label, text in description.facts))
