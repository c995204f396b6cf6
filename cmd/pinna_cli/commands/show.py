import sys
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Inputs, RigFile, Units, refuse_unused


def run(
    context: typer.Context,
    sources: Inputs = None,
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
    """Describe files with their history, and draw them.

    Views become a contact sheet, parameters and meshes shaded ears, tables box plots, networks loss curves,
    and SOFA files maps of the median and the horizontal plane. The ears or tables of many files share one picture.

    Example: pinna sample -n 1 | pinna show -o ear.png
    """
    from pinna import Record, describe, load
    from pinna.errors import printable
    from pinna.files.names import format_of
    from pinna_cli.claims import claim
    from pinna_cli.inputs import check_reading_options, load_rig, places
    from pinna_cli.messages import say
    from pinna_cli.stdout import print_text

    if versus and not output:
        raise typer.BadParameter("this draws a picture; name it with -o", param_hint="--versus")
    if output:
        claim(output, force, [*(sources or ()), versus])
    if versus or not output:
        refuse_unused(context, "with --versus" if versus else "without a picture (-o)", "ears")
    if sources and all(format_of(source) == "sofa" for source in sources):
        if versus:
            raise typer.BadParameter(
                "it compares predictions; for HRTFs use `pinna hrtf-distance`", param_hint="--versus"
            )
        refuse_unused(context, "for a SOFA file", "ears", "rig", "units")
    if not sources and units != "mm":
        refuse_unused(context, "for pinna's own data or a table of scores", "units")
    check_reading_options(sources, units)
    own_rig = load_rig(rig)
    count = sys.maxsize if versus else ears
    descriptions = list(describe(places(sources), count if output else 0, own_rig, units, say))
    first = descriptions[0].contents
    if isinstance(first, Record) and first.kind not in ("parameters", "meshes"):
        refuse_unused(context, f"for {first.contents}", "ears")
    if output:
        from pinna import draw

        things = [description.contents for description in descriptions if description.contents is not None]
        draw(output, *things, versus=load(versus) if versus else None, rig=own_rig)
    if len(descriptions) == 1:
        print_text(f"{descriptions[0]}\n")
    else:
        print_text("\n".join(f"{printable(each.source)}\n{each}\n" for each in descriptions))
