from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, Inputs, Json, TableOutput, refuse_unused


def run(
    context: typer.Context,
    sources: Inputs = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column; may be repeated.  [default: hausdorff, mean, median]"),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw box plots and loss curves (.png, .pdf, .svg).")
    ] = None,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Summarise tables and networks, and test the differences.

    Each network or table is one group. Groups meet in t-tests for independent samples, and in paired ones where
    their ids match.

    Example: pinna stats cnn.csv swin.csv cnn.h5 swin.h5 --plot study.png
    """
    from pinna import StoredNetwork, load, stats
    from pinna.exchange.reading import each_input
    from pinna_cli.claims import claim_plot
    from pinna_cli.inputs import places
    from pinna_cli.messages import say
    from pinna_cli.outputs import TableSink

    sink = TableSink(output, json, force, sources)
    if plot:
        claim_plot(plot, force, sources)
    inputs = [load(place, text="table") for place in each_input(places(sources), say)]
    if all(isinstance(record, StoredNetwork) for record in inputs):
        refuse_unused(context, "for networks", "metric")
    statistics = stats(inputs, metric or (), say)
    if plot:
        from pinna import draw

        draw(plot, statistics)
    sink.write(*statistics.tables)
