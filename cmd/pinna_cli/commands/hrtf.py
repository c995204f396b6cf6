from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pinna_cli.options import Force, Processor, Scheduler, Units, numbers, refuse_unused

if TYPE_CHECKING:
    from pinna.data.head import Head
    from pinna.data.record import Record

Ear = StrEnum("Ear", ["left", "right", "both"])
Point = tuple[float, ...]

EXCLUSIVE = ("frequencies", "rate"), ("frequencies", "taps"), ("frequencies", "highest"), ("keep_mesh", "fineness")


def _given_settings(**options: Any) -> dict[str, Any]:
    """The fields of `Settings` that were asked for."""
    given = {name: value for name, value in options.items() if value is not None}
    for first, second in EXCLUSIVE:
        if first in given and second in given:
            raise typer.BadParameter(f"--{first.replace('_', '-')} and --{second} exclude each other; give one")
    return given


def _admittances(texts: list[str]) -> dict[str, tuple[float, ...]]:
    pairs = (text.partition("=") for text in texts)
    return {region: numbers(values, f"--admittance {region}=") for region, _, values in pairs}


def _read(source: Path | None, units: str | None, has_microphones: bool) -> Record:
    """The input, with a mesh file in its unit."""
    from pinna.data.joining import only_ear
    from pinna.files.names import MESH_FORMATS, format_of
    from pinna_cli.inputs import Source

    if source and format_of(source) in MESH_FORMATS:
        if units is None and format_of(source) != "glb":
            units = "mm"  # the microphones share it, so it is not guessed
    elif has_microphones:
        units = None  # it is the microphones' alone
    return only_ear(Source([source], units=units), "a head", "give one head")


def _head(record: Record, microphones: list[Point], units: str | None) -> Head:
    """The input as a head, with the given microphones, and with this command in its history."""
    from dataclasses import replace

    from pinna.solver.given import as_head, place_microphones
    from pinna_cli.history import this_step
    from pinna_cli.messages import say

    head = place_microphones(record, microphones, units or "mm", say) if microphones else as_head(record)
    return replace(head, history=(*head.history, this_step()))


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
    rate: Annotated[int | None, typer.Option(metavar="HZ", help="44100 to 192000.  [default: 48000]")] = None,
    taps: Annotated[
        int | None, typer.Option(metavar="N", help="Samples of a response.  [default: 256 at 48 kHz]")
    ] = None,
    highest: Annotated[float | None, typer.Option(metavar="HZ", help="Solve up to here.  [default: 20000]")] = None,
    speed: Annotated[float | None, typer.Option(metavar="M/S", help="Of sound.  [default: 346.18]")] = None,
    fineness: Annotated[
        float | None, typer.Option(metavar="X", help="2 halves the graded edges.  [default: 1]")
    ] = None,
    admittance: Annotated[
        list[str] | None,
        typer.Option(metavar="REGION=X[,HZ]", help="Of skin, hair or clothes, and its corner.  [default: clothes=0.3]"),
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
    an interruption, and as the input it gives other directions, rates and taps with no new solve. --force starts over.

    Example: pinna sample -n 1 | pinna head | pinna hrtf -o me.sofa
    """
    from dataclasses import replace

    from pinna.data.surface import StoredSolution
    from pinna.exchange.mesh2hrtf import write_mesh2hrtf
    from pinna.files.grids import read_grid
    from pinna.files.names import format_of
    from pinna.files.sofa_writing import write_sofa
    from pinna.gpu import own_kernels_on_gpu
    from pinna.solver.pipeline import hrtf
    from pinna.solver.settings import Settings
    from pinna.solver.solution import Solution
    from pinna_cli.claims import claim, claim_folder
    from pinna_cli.history import this_step
    from pinna_cli.messages import say
    from pinna_cli.solving import shown_progress

    given = _given_settings(
        rate=rate,
        taps=taps,
        highest=highest,
        speed=speed,
        fineness=fineness,
        frequencies=numbers(frequencies, "--frequencies") or None,
        keep_mesh=keep_mesh or None,
        admittance=_admittances(admittance or []) or None,
    )
    microphones = [numbers(point, "--microphone", 3) for point in microphone or ()]
    unit = str(units) if units else None
    if mesh2hrtf and output:
        raise typer.BadParameter("--mesh2hrtf writes no SOFA file; leave out -o")
    output = output or Path("hrtf.sofa")
    if format_of(output) != "sofa":
        raise typer.BadParameter("end the name in .sofa", param_hint="-o")

    # All that can be refused is, before the input is waited for.
    inputs = [source, Path(grid)]
    if mesh2hrtf:
        refuse_unused(context, "with --mesh2hrtf, which solves nothing", "resume", "memory", "device", "scheduler")
        claim_folder(mesh2hrtf, force, inputs)
    else:
        claim(output, force, inputs)
    if not scheduler:
        own_kernels_on_gpu(device)
    settings = Settings(**given) if given else None
    positions = read_grid(grid, radius)

    record = _read(source, unit, bool(microphones))
    is_surface = isinstance(record, StoredSolution)
    if is_surface and (given.keys() - {"rate", "taps"} or microphones or mesh2hrtf):
        raise typer.BadParameter(
            "a surface solution takes only --grid, --radius, --ear, --rate and --taps; give its head instead"
        )
    if is_surface and given:
        settings = Settings(rate or Solution.of(record).settings.rate, taps)
    head = record if is_surface else _head(record, microphones, unit)

    if mesh2hrtf:
        mesh = write_mesh2hrtf(mesh2hrtf, head, settings, str(ear), positions, note=say)
        say(f"wrote a project of {len(mesh.faces):,} faces; run NumCalc in each folder of {mesh2hrtf / 'NumCalc'}")
        return

    surface = output.with_name(f"{output.stem}.surface.h5")
    if not is_surface:
        claim(surface, True, inputs)  # whether it may be continued or replaced is for `hrtf` to say
    elif source and source.is_file():
        surface = source
    elif not Solution.of(record).is_finished:
        claim(surface, force, inputs)

    with shown_progress(bool(scheduler), starts_over=force and not resume and not is_surface) as progress:
        result = hrtf(
            head,
            settings,
            str(ear),
            positions,
            str(device),
            note=say,
            surface=surface,
            resume=resume,
            force=force,
            memory=memory,
            scheduler=scheduler,
            progress=progress,
        )
    history = dict.fromkeys((*result.history, this_step()))  # a solve that was not resumed has this step already
    write_sofa(output, replace(result, history=tuple(history)))
    say(f"wrote {len(positions):,} directions of the {' and '.join(result.sides)} ear to {output}")
