import sys
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Input, RigFile, Units, refuse_unused


def run(
    context: typer.Context,
    source: Input = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE.png", help="Draw it too.")] = None,
    ears: Annotated[int, typer.Option("-n", min=1, max=32, metavar="N", help="Draw this many ears at most.")] = 4,
    versus: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Other predictions: draw each one's worst ear beside the other's."),
    ] = None,
    rig: RigFile = None,
    units: Units = None,
    force: Force = False,
) -> None:
    """Describe a file with its history, and draw it.

    Views become a contact sheet, parameters and meshes shaded ears, tables box plots, networks loss curves,
    and SOFA files maps of the median and the horizontal plane.

    Example: pinna sample -n 1 | pinna show -o ear.png
    """
    from pinna.errors import printable
    from pinna.exchange.parameter_tables import holds_parameters
    from pinna.files.meshes import format_of
    from pinna.files.tables import read_any
    from pinna.report.description import describe, hrtf_facts
    from pinna_cli.inputs import TEXT, Source, is_foreign, place
    from pinna_cli.messages import say
    from pinna_cli.outputs import claim, print_text

    if versus and not output:
        raise typer.BadParameter("this draws a picture; name it with -o", param_hint="--versus")
    if output:
        claim(output, force, [source, versus])
    if versus or not output:
        refuse_unused(context, "with --versus" if versus else "without a picture (-o)", "ears")
    if source and format_of(source) == "sofa":
        from pinna.files.sofa import read_sofa

        if versus:
            raise typer.BadParameter(
                "it compares predictions; for HRTFs use `pinna hrtf-distance`", param_hint="--versus"
            )
        refuse_unused(context, "for a SOFA file", "ears", "rig", "units")
        facts = hrtf_facts(hrtf := read_sofa(source, say))
        if output:
            from pinna.report.hrtfs import draw_hrtf

            draw_hrtf(hrtf, output)
    else:
        inputs = Source([source], rig, units, any_size=True)
        scores = source and format_of(source) in TEXT and source.is_file() and not holds_parameters(source)
        imported = is_foreign(source) and not scores
        if not imported and units != "mm":
            refuse_unused(context, "for pinna's own data or a table of scores", "units")
        batches = inputs.read(source) if imported else read_any(place(source))
        description = describe(batches, sys.maxsize if versus else ears)
        facts = description.facts
        if description.first_rows.kind not in ("parameters", "meshes"):
            refuse_unused(context, f"for {description.first_rows.contents}", "ears")
        if output and versus:
            from pinna.files import store
            from pinna.report.worst import draw_worst

            draw_worst([description.first_rows, store.load(versus)], output, inputs.rig)
        elif output:
            from pinna.report.drawing import draw

            draw(description.first_rows, output, inputs.rig)
    width = max(len(label) for label, _ in facts)
    print_text("".join(printable(f"{label:{width}}  {text}") + "\n" for label, text in facts))
