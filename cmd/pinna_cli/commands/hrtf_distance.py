from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Json, TableOutput, refuse_unused


def run(
    context: typer.Context,
    a: Annotated[Path, typer.Argument(metavar="A.sofa", help="The HRTF to score.")],
    b: Annotated[Path, typer.Argument(metavar="B.sofa", help="The listener's own.")],
    highest: Annotated[float, typer.Option(min=100, metavar="HZ", help="Compare up to here.")] = 20000,
    directions: Annotated[bool, typer.Option("--directions", help="A row for each direction, not their mean.")] = False,
    uncertainty: Annotated[
        float, typer.Option(min=0, max=3, metavar="DB", help="The modelled listener's; less is keener.")
    ] = 0.7,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Measure how two HRTFs differ, in all and in bands.

    itd is in µs. ild and the log-spectral distance lsd are in dB, as the LAP challenge defines them. dtf, in dB,
    compares what tells directions apart. polar_error (degrees) and quadrant_errors (%) are predicted for a listener
    with the ears of B who listens through A.

    Example: pinna hrtf-distance simulated.sofa measured.sofa
    """
    from pinna.data.table import Table
    from pinna.files.sofa import read_sofa
    from pinna.judging.comparison import hrtf_distance
    from pinna_cli.messages import say
    from pinna_cli.outputs import TableSink

    if directions:
        refuse_unused(context, "with --directions, which has no localisation", "uncertainty")
    sink = TableSink(output, json, force, [a, b])
    rows = hrtf_distance(read_sofa(a, say), read_sofa(b, say), highest, directions, uncertainty, say)
    sink.write(Table.of(rows))
