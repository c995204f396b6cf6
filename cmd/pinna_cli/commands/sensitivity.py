from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinna_cli.options import (
    Controls,
    Embedder,
    Force,
    FullBand,
    Json,
    RigFile,
    Seed,
    SoundMetrics,
    TableOutput,
    assignments,
    numbers,
    refuse_unused,
)

if TYPE_CHECKING:
    from pinna.sound.sensitivity import Subject

Side = StrEnum("Side", ["left", "right"])


def _check_usage(context: typer.Context, kind: Subject, what: list[str], ranks: Path | None) -> None:
    """Refuse the options and the arguments that do not go with what is studied."""
    from pinna.sound.sensitivity import Subject

    if kind is Subject.SKIN:
        for_sounds = "ranks", "settings", "instances", "controls", "metric", "full_band", "embedder", "sound"
        refuse_unused(context, "with --band", *for_sounds, "reach", "base", "ears", "highest", "keep")
        if len(what) > 1:
            raise typer.BadParameter("give one head, or one file of ears")
        return
    refuse_unused(context, "without --band", "side")
    if kind is Subject.PREDICTIONS:
        refuse_unused(context, "for predictions", "reach", "base", "settings")
        if ranks:
            raise typer.BadParameter("predictions have no settings to rank", param_hint="--ranks")
    elif kind is Subject.PARAMETER:
        refuse_unused(context, "for an ear parameter", "ears")
        if len(what) > 1:
            raise typer.BadParameter("give one ear parameter")
    else:
        refuse_unused(context, "for sounds", "reach", "base", "ears", "sound", "highest", "keep", "rig")
        if kind is Subject.RECORDINGS:
            refuse_unused(context, "for a folder of recordings", "settings", "instances", "controls")
        most_arguments = 2 if kind is Subject.TEXTURE else 1
        if len(what) > most_arguments:
            raise typer.BadParameter("give one folder, or one texture and one of its controls")


def run(
    context: typer.Context,
    what: Annotated[
        list[str],
        typer.Argument(
            metavar="WHAT...", help="A texture and its control, a folder, an ear parameter, predictions, or a head."
        ),
    ],
    ranks: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Listeners': setting,rank.")] = None,
    settings: Annotated[int, typer.Option(min=4, max=101, metavar="N", help="The anchor among them.")] = 11,
    instances: Annotated[
        int | None, typer.Option(min=1, max=50, metavar="N", help="Of each sound.  [default: 10; for ears 4]")
    ] = None,
    controls: Controls = None,
    metric: SoundMetrics = None,
    full_band: FullBand = False,
    embedder: Embedder = None,
    seed: Seed = 0,
    reach: Annotated[
        float | None, typer.Option(metavar="X", help="Ears: the last setting's change.  [default: 3 sampling ranges]")
    ] = None,
    base: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ears: the anchor.  [default: the template]")
    ] = None,
    ears: Annotated[int, typer.Option("-n", min=1, metavar="N", help="Ears: so many of the predictions.")] = 1,
    sound: Annotated[str, typer.Option("--texture", metavar="NAME", help="Ears: what they hear.")] = "applause",
    highest: Annotated[float, typer.Option(metavar="HZ", help="Ears: solve and compare up to here.")] = 18000,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Ears: keep their HRTFs here, and reuse them.")
    ] = None,
    band: Annotated[
        str | None, typer.Option(metavar="HZ,HZ", help="Map where a millimetre matters on a head's ear, in this band.")
    ] = None,
    side: Annotated[Side, typer.Option(help="With --band: the ear to map.")] = Side.left,
    rig: RigFile = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the curves or the map (.png, .pdf, .svg).")
    ] = None,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Find which metrics follow a sound's control, or a change of the ear.

    Each setting is compared with the first, and each metric's curve is correlated with listeners' ranks or, as a proxy,
    with the setting. For ears, each setting takes one HRTF, and shape, HRTF and sound distances stand side by side.
    With --band, it maps instead where on the ear of a head a millimetre matters.

    Example: pinna sensitivity wind strength --plot wind.png
    """
    from pinna.sound.metrics import Metrics
    from pinna.sound.sensitivity import Stored, Subject, sensitivity
    from pinna_cli.claims import claim_plot
    from pinna_cli.inputs import Source
    from pinna_cli.messages import say, status
    from pinna_cli.outputs import TableSink

    paths = [*map(Path, what), ranks, base]
    fixed_controls = assignments(controls)
    sink = TableSink(output, json, force, paths)
    if plot:
        claim_plot(plot, force, paths)
    ends = numbers(band, "--band", 2) or None
    kind = Subject.of(what[0], ends)
    _check_usage(context, kind, what, ranks)

    inputs = Source(paths, rig)
    subject: Stored | list[Stored] = what[0]
    if kind is Subject.PREDICTIONS:
        networks: list[Stored] = [inputs.read(Path(name)) for name in what]
        subject = networks
    elif kind is Subject.SKIN:
        subject = inputs.read(Path(what[0]))
    has_control = kind is Subject.TEXTURE and len(what) > 1
    solves_hrtfs = kind in (Subject.PARAMETER, Subject.PREDICTIONS)
    result = sensitivity(
        subject,
        what[1] if has_control else None,
        metrics=Metrics(metric or (), full_band, embedder, seed),
        ranks=ranks,
        settings=settings,
        instances=instances,
        controls=fixed_controls,
        seed=seed,
        reach=reach,
        base=inputs.read(base) if base else None,
        ears=ears,
        texture=sound,
        highest=highest,
        keep=keep,
        band=(ends[0], ends[1]) if ends else None,
        side=str(side),
        rig=inputs.rig,
        progress=say if solves_hrtfs else status,
        note=say,
    )
    status()
    if plot:
        from pinna.report.curves import plot_sensitivity

        plot_sensitivity(plot, result)
    sink.write(*result.sections)
