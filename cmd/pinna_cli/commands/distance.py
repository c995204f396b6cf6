from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from pinna_cli.options import Force, Json, RigFile, TableOutput, Units, refuse_unused


def run(
    context: typer.Context,
    a: Annotated[Path | None, typer.Argument(metavar="[A]", help="Predictions, or the shapes to score.")] = None,
    b: Annotated[Path | None, typer.Argument(metavar="[B]", help="Their targets.")] = None,
    surface: Annotated[bool, typer.Option("--surface", help="Measure to triangles, not to vertices.")] = False,
    regions: Annotated[bool, typer.Option("--regions", help="Add a row for each anatomical region.")] = False,
    error_mesh: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write A coloured by error (.ply, .obj, .glb); of many, the worst."),
    ] = None,
    in_order: Annotated[bool, typer.Option("--in-order", help="Pair the ears of A and B by row, not by id.")] = False,
    rig: RigFile = None,
    units: Units = None,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Measure how far shapes lie from their targets, in mm.

    A and B are mesh files, point clouds, meshes or parameters. Predictions carry their own targets, and are shown
    beside the unchanged template. Mean and median are taken in the direction with the larger maximum.

    Example: pinna distance pred.ply target.ply
    """
    from pinna.data.history import Histories
    from pinna.data.table import Table
    from pinna.errors import PinnaError
    from pinna.files import store
    from pinna.files.meshes import COLOURED, format_of, write_mesh
    from pinna.geometry.nearest import distances_to
    from pinna.metrics.scoring import Pair, matched_pairs, prediction_pairs, score
    from pinna_cli.inputs import Source, is_foreign, place
    from pinna_cli.messages import counted, say
    from pinna_cli.outputs import TableSink, claim

    if b is None:
        refuse_unused(context, "with one input", "in_order")
    sink = TableSink(output, json, force, [a, b])
    if error_mesh and format_of(claim(error_mesh, force, [a, b])) not in COLOURED:
        raise PinnaError(f"{error_mesh.name} cannot hold colours; end the name in one of {', '.join(COLOURED)}")
    inputs = Source([a, b] if b else [a], rig, units)
    histories = Histories()
    shapes = histories.noting(counted(inputs.read(a)))
    worst: list[tuple[float, Pair]] = []

    def rows(pairs: Iterable[Pair]) -> Iterator[dict[str, Any]]:
        for pair, found in score(pairs, surface, regions):
            worst[:] = [max([*worst, (float(found[0]["median"]), pair)], key=lambda entry: entry[0])]
            yield from found

    with ExitStack() as stack:
        if b is None:
            table = Table.of(rows(prediction_pairs(shapes, inputs.rig)))
        else:
            targets = next(inputs.read(b)) if is_foreign(b) else stack.enter_context(store.random_access(place(b)))
            histories.add(targets.history)
            table = Table.of(rows(matched_pairs(shapes, targets, in_order, inputs.rig)))
    if error_mesh:
        from pinna.report.pictures import error_colours

        pair = worst[0][1]
        errors = distances_to(pair.b, pair.a.vertices, surface)
        write_mesh(error_mesh, pair.a, error_colours(errors, errors.max()))
        say(f"{error_mesh} shows {pair.labels['id']}, from violet at 0 to yellow at {errors.max():.3g} mm")
    sink.write(replace(table, history=histories.merged))
