from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from pinna_cli.options import Force, Processor, Scheduler, Units, numbers, refuse_unused

Ear = StrEnum("Ear", ["left", "right", "both"])


def run(
    context: typer.Context,
    source: Annotated[
        Path | None, typer.Argument(metavar="[HEAD]", help="A head, a closed mesh file or a surface solution.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.sofa", help="[default: hrtf.sofa]")
    ] = None,
    ear: Annotated[Ear, typer.Option(help="Which microphones to solve for.")] = Ear.both,
    microphone: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y,Z", help="For a mesh file, in --units and the head frame; one for each ear."),
    ] = None,
    grid: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="sphere, horizontal, median, a SOFA file or CSV.")
    ] = "sphere",
    radius: Annotated[
        float | None, typer.Option(metavar="M", help="Of the sources.  [default: 1.5, or the file's]")
    ] = None,
    frequencies: Annotated[
        str | None, typer.Option(metavar="HZ,...", help="Transfer functions at just these, not impulse responses.")
    ] = None,
    rate: Annotated[int | None, typer.Option(metavar="HZ", help="48000 or 44100.  [default: 48000]")] = None,
    taps: Annotated[int | None, typer.Option(metavar="N", help="Samples of a response.  [default: 256]")] = None,
    highest: Annotated[float | None, typer.Option(metavar="HZ", help="Solve up to here.  [default: 20000]")] = None,
    speed: Annotated[float | None, typer.Option(metavar="M/S", help="Of sound.  [default: 346.18]")] = None,
    fineness: Annotated[
        float | None, typer.Option(metavar="X", help="2 halves the graded edges.  [default: 1]")
    ] = None,
    keep_mesh: Annotated[
        bool, typer.Option("--keep-mesh", help="Solve on the mesh as it is, from the face nearest the microphone.")
    ] = False,
    memory: Annotated[
        float | None, typer.Option(min=0.1, metavar="GB", help="Use no more.  [default: the machine's]")
    ] = None,
    mesh2hrtf: Annotated[
        Path | None, typer.Option("--mesh2hrtf", metavar="DIR", help="Write a project for NumCalc instead of solving.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the earlier solution, even with --force; stop if there is none.")
    ] = False,
    device: Annotated[Processor, typer.Option(help="Where the solver runs; auto takes the CPU.")] = Processor.auto,
    scheduler: Scheduler = None,
    units: Units = None,
    force: Force = False,
) -> None:
    """Calculate a head's HRTFs with the boundary-element method.

    The pressure on the head is kept beside the output, as NAME.surface.h5. The same command continues from it after
    an interruption, and as the input it gives other directions with no new solve. --force starts over.

    Example: pinna sample -n 1 | pinna head | pinna hrtf -o me.sofa
    """
    from dataclasses import replace

    import numpy as np

    from pinna.data.head import Head
    from pinna.data.joining import only_ear
    from pinna.errors import PinnaError
    from pinna.files.grids import read_grid
    from pinna.files.meshes import MILLIMETRES, READABLE, format_of
    from pinna.files.sofa_writing import write_sofa
    from pinna.gpu import own_kernels_on_gpu
    from pinna.heads.checking import checked, with_microphones
    from pinna.solver.responses import check_outside, responses
    from pinna.solver.solution import Settings, Solution
    from pinna_cli.inputs import Source
    from pinna_cli.messages import say
    from pinna_cli.outputs import claim, claim_folder, this_step
    from pinna_cli.solving import export, finish, for_this_solver, started, surface_of

    options: dict[str, Any] = {"rate": rate, "taps": taps, "highest": highest, "speed": speed, "fineness": fineness}
    options |= {"frequencies": numbers(frequencies, "--frequencies") or None, "keep_mesh": keep_mesh or None}
    given = {name: value for name, value in options.items() if value is not None}
    for first, second in [("frequencies", name) for name in ("rate", "taps", "highest")] + [("keep_mesh", "fineness")]:
        if first in given and second in given:
            raise typer.BadParameter(f"--{first.replace('_', '-')} and --{second} exclude each other; give one")
    points = [np.array(numbers(point, "--microphone", 3)) for point in microphone or ()]
    if mesh2hrtf and output:
        raise typer.BadParameter("--mesh2hrtf writes no SOFA file; leave out -o")
    if (output := output or Path("hrtf.sofa")).suffix.lower() != ".sofa":
        raise typer.BadParameter("end the name in .sofa", param_hint="-o")
    inputs = [source, Path(grid)]
    if mesh2hrtf:
        refuse_unused(context, "with --mesh2hrtf, which solves nothing", "resume", "memory", "device", "scheduler")
        claim_folder(mesh2hrtf, force, inputs)
    else:
        claim(output, force, inputs)
    if not scheduler:
        own_kernels_on_gpu(device)
    settings, positions = Settings(**given), read_grid(grid, radius)

    unit = units and str(units)
    if source and format_of(source) in READABLE:
        unit = unit or (None if format_of(source) == "glb" else "mm")  # the microphones share it, so it is not guessed
    elif points:
        unit = None  # it is the microphones' alone
    batch = only_ear(Source([source], units=unit).read(source), "a head", "give one head")
    if batch.kind == "surface":
        if given or points or mesh2hrtf:
            raise typer.BadParameter("a surface solution takes only --grid, --radius and --ear; give its head instead")
        solution = for_this_solver(Solution.of(batch), batch.source)
        if solution.progress[0] < solution.progress[1]:
            state = source if source and source.is_file() else claim(surface_of(output), force, inputs)
            finish(solution, state, memory, str(device), scheduler)
        solution = solution.only(ear)
    else:
        if batch.kind != "meshes":
            raise PinnaError(f"{batch.source} holds {batch.contents}, but this needs a head; `pinna head` makes that")
        head = Head.of(batch)
        if points:
            head = with_microphones(head, points, MILLIMETRES[units or "mm"], say)
        head = checked(head, ear, say)
        check_outside(head.mesh, positions)
        if mesh2hrtf:
            return export(mesh2hrtf, head, settings, positions)
        state = claim(surface_of(output), True, inputs)
        solution = started(head, settings, state, resume, force)
        finish(solution, state, memory, str(device), scheduler, force and not resume)
    result = responses(solution, positions)
    write_sofa(output, replace(result, history=tuple(dict.fromkeys((*result.history, this_step())))))
    say(f"wrote {len(positions):,} directions of the {' and '.join(result.sides)} ear to {output}")
