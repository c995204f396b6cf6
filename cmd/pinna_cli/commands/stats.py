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
    from pinna.data.network import StoredNetwork
    from pinna.data.table import Table
    from pinna.files.tables import read_table
    from pinna.metrics.statistics import best_epoch, groups, summary, t_tests
    from pinna_cli.inputs import places
    from pinna_cli.messages import say
    from pinna_cli.outputs import TableSink, claim_plot

    sink = TableSink(output, json, force, sources)
    if plot:
        claim_plot(plot, force, sources)
    inputs = [read_table(place) for place in places(sources)]
    networks = [batch for batch in inputs if isinstance(batch, StoredNetwork)]
    if len(networks) == len(inputs):
        refuse_unused(context, "for networks", "metric")
    found = groups([batch for batch in inputs if isinstance(batch, Table)], metric or (), say)
    sections = summary(found), t_tests(found), [best_epoch(network) for network in networks]
    if plot:
        from pinna.report import plots

        plots.plot(plot, found, networks)
    sink.write(*sections)
