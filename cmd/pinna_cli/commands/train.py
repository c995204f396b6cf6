import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pinna_cli.options import (
    DepthNoise,
    Device,
    DistanceError,
    Force,
    Group,
    Holes,
    Jitter,
    LampJitter,
    Processor,
    RigFile,
    ViewCount,
)


def run(
    context: typer.Context,
    dataset: Annotated[
        Path | None, typer.Argument(metavar="[DATASET|-]", help="Without one, ears are rendered as it goes.")
    ] = None,
    arch: Annotated[str | None, typer.Option(metavar="NAME", help="cnn-reg, swin-xt or cascade.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, metavar="N", help="[default: 800; cascade 12]")] = None,
    batch_size: Annotated[int | None, typer.Option(min=2, metavar="N", help="Ears a step.  [default: 32]")] = None,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="X", help="At the start.  [default: 0.001; cascade 0.01]")
    ] = None,
    no_depth: Annotated[bool, typer.Option("--no-depth", help="Learn from the grey images alone.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63 - 1, metavar="S", help="[default: 0]")] = None,
    ears: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="No dataset: new ears an epoch.  [default: 7200; cascade 3600]"),
    ] = None,
    views: Annotated[ViewCount | None, typer.Option(help="No dataset: cameras.  [default: 25]")] = None,
    size: Annotated[int | None, typer.Option(metavar="PX", help="No dataset: pixels a side.  [default: 256]")] = None,
    vary: Annotated[list[Group] | None, typer.Option(help="No dataset: as for sample.")] = None,
    spread: Annotated[float | None, typer.Option(min=0, metavar="X", help="No dataset: as for sample.")] = None,
    mixed: Annotated[
        bool, typer.Option("--mixed", help="No dataset: mix in the study's ears, fewer views and lesser flaws.")
    ] = False,
    jitter: Jitter = None,
    distance_error: DistanceError = None,
    lamp_jitter: LampJitter = None,
    depth_noise: DepthNoise = None,
    holes: Holes = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue from the checkpoint, with its options.")] = False,
    rig: RigFile = None,
    device: Device = Processor.auto,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The network.")] = Path("network.h5"),
    force: Force = False,
) -> None:
    """Train a network to recover parameters from views.

    The study's two networks default to its recipe. The epoch with the lowest validation loss is kept. Ctrl-C or SIGTERM
    saves a checkpoint beside the output. Under torchrun, the processes share each batch.

    Example: pinna train dataset.h5 --arch cnn-reg --epochs 20
    """
    from pinna.learning.checkpoints import checkpoint_of, renders_its_ears, run_to_resume
    from pinna.parallel import rank_and_size
    from pinna_cli.claims import claim
    from pinna_cli.inputs import load_rig
    from pinna_cli.messages import say

    if not arch and not resume:
        raise typer.BadParameter("choose cnn-reg, swin-xt or cascade", param_hint="--arch")
    claim(output, force, [dataset, rig])
    claim(checkpoint_of(output), True, [dataset])
    earlier = run_to_resume(output, resume, force)
    resumes_rendering = earlier is not None and renders_its_ears(earlier)  # stdin is then not waited for
    del earlier

    from pinna.learning.recipe import FLAW_OPTIONS
    from pinna.learning.runs import train
    from pinna_cli.supervision import PipedData, Supervisor

    rendering: dict[str, Any] = {
        "ears": ears,
        "views": None if views is None else int(views),
        "size": size,
        "vary": [str(group) for group in vary] if vary else None,
        "spread": spread,
        "mixed": True if mixed else None,
    }
    flaws = {name: context.params[name] for name in FLAW_OPTIONS if context.params[name] is not None}
    given = [name for name, value in (rendering | flaws).items() if value is not None]
    if dataset and given:
        raise typer.BadParameter("the dataset decides this; leave it out", param_hint=f"--{given[0].replace('_', '-')}")

    _, processes = rank_and_size()
    piped = PipedData(dataset, may_come=not (given or resumes_rendering or processes > 1))
    supervisor = Supervisor(piped)
    network = train(
        piped.place,
        arch,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        depth=False if no_depth else None,
        seed=seed,
        **rendering,
        flaws=flaws,
        output=output,
        resume=resume,
        force=force,
        device=device,
        rig=load_rig(rig),
        note=say,
        progress=supervisor.progress,
        stop=supervisor.stop,
        command=shlex.join(["pinna", *sys.argv[1:]]),
    )
    if network.progress is not None:
        sys.exit(supervisor.exit_status)
    _, validation = network.losses.T
    say(f"wrote {network.name} to {output}: epoch {validation.argmin() + 1}, validation loss {validation.min():.4g}")
