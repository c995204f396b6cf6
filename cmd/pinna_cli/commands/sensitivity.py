from pathlib import Path
from typing import Annotated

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
    refuse_unused,
)


def run(
    context: typer.Context,
    what: Annotated[
        list[str],
        typer.Argument(
            metavar="WHAT...", help="A texture and its control, a folder, an ear parameter, or predictions."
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
    rig: RigFile = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the curves (.png, .pdf, .svg).")] = None,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Find which metrics follow a sound's control, or a change of the ear.

    Each setting is compared with the first, and each metric's curve is correlated with listeners' ranks or, as a proxy,
    with the setting. For ears, each setting takes one HRTF, and shape, HRTF and sound distances stand side by side.

    Example: pinna sensitivity wind strength --plot wind.png
    """
    from pinna.data.parameters import NAMES
    from pinna.errors import PinnaError
    from pinna.sound import textures
    from pinna.sound.metrics import Metrics
    from pinna_cli import experiments
    from pinna_cli.outputs import TableSink, claim_plot

    first, paths, fixed = what[0], [*map(Path, what), ranks, base], assignments(controls)
    sink = TableSink(output, json, force, paths)
    if plot:
        claim_plot(plot, force, paths)
    of_sounds = Path(first).is_dir() or (textures.known(first) is not None and not Path(first).exists())
    if not (of_sounds or first in NAMES or Path(first).exists()):
        raise PinnaError(
            f"{first} is no texture, ear parameter or file; `pinna texture` and `pinna rig` list the names"
        )
    if of_sounds:
        refuse_unused(context, "for sounds", "reach", "base", "ears", "sound", "highest", "keep", "rig")
    if Path(first).is_dir():
        refuse_unused(context, "for a folder of recordings", "settings", "instances", "controls")
    elif first in NAMES:
        refuse_unused(context, "for an ear parameter", "ears")
    elif not of_sounds:
        refuse_unused(context, "for predictions", "reach", "base", "settings")
    metrics = Metrics(metric or (), full_band, embedder, seed)
    if of_sounds:
        series = experiments.sound_series(what, fixed, settings, instances or 10, seed)
        sink.write(*experiments.on_sounds(*series, metrics, ranks, plot))
    else:
        from pinna.solver.solution import Settings
        from pinna.sound.audibility import Experiment
        from pinna_cli.inputs import Source
        from pinna_cli.messages import say

        inputs, sounds = Source(paths, rig), [textures.texture(sound, fixed, (seed, n)) for n in range(instances or 4)]
        trials = experiments.ear_trials(what, inputs, base, reach, settings, ears)
        experiment = Experiment(sounds, metrics, Settings(highest=highest), keep, inputs.rig, say)
        sink.write(*experiments.on_ears(trials, experiment, ranks, plot))
