from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Input, Unit, Units


def run(
    source: Input = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE.png", help="Draw it too.")] = None,
    ears: Annotated[int, typer.Option("-n", min=1, max=32, metavar="N", help="Draw this many ears at most.")] = 4,
    units: Units = Unit.mm,
    force: Force = False,
) -> None:
    """Describe a file with its history, and draw it.

    Views become a contact sheet, parameters and meshes shaded ears, tables box plots, and networks loss curves.

    Example: pinna sample -n 1 | pinna show -o ear.png
    """
    from pinna.errors import printable
    from pinna.files.tables import read_any
    from pinna.report.description import describe
    from pinna_cli.inputs import is_mesh_file, place, read
    from pinna_cli.outputs import claim, print_text

    if output:
        claim(output, force, [source])
    description = describe(read(source, units) if is_mesh_file(source) else read_any(place(source)), ears)
    if output:
        from pinna.report.drawing import draw

        draw(description.head, output)
    width = max(len(label) for label, _ in description.facts)
    print_text("".join(printable(f"{label:{width}}  {text}") + "\n" for label, text in description.facts))
