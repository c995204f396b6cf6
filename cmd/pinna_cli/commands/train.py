import os
from contextlib import ExitStack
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
    from dataclasses import replace

    from pinna.data.network import StoredNetwork
    from pinna.errors import PinnaError
    from pinna.files import store
    from pinna.learning.recipe import FLAW_FIELDS, RENDERING_FIELDS, Recipe, checkpoint_of, recipe_of
    from pinna.parallel import rank_and_size
    from pinna.rig.interface import matching_rig
    from pinna_cli.inputs import load_rig
    from pinna_cli.messages import say
    from pinna_cli.outputs import claim, this_step
    from pinna_cli.supervision import PipedData, supervise

    options: dict[str, Any] = {
        "arch": arch,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "depth": False if no_depth else None,
        "seed": seed,
        "ears": ears,
        "views": views and int(views),
        "size": size,
        "vary": tuple(map(str, vary)) if vary else None,
        "spread": spread,
        "mixed": mixed or None,
        **dict(zip(FLAW_FIELDS, (jitter, distance_error, lamp_jitter, depth_noise, holes))),
    }
    given = {name: value for name, value in options.items() if value is not None}
    if not arch and not resume:
        raise typer.BadParameter("choose cnn-reg, swin-xt or cascade", param_hint="--arch")
    checkpoint = claim(checkpoint_of(claim(output, force, [dataset, rig])), True, [dataset])
    resume = resume or (os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") != "0" and checkpoint.exists())
    if resume and not checkpoint.exists():
        raise PinnaError(f"there is no {checkpoint} to resume; check -o, or start without --resume")
    if checkpoint.exists() and not (resume or force):
        raise PinnaError(f"{checkpoint} holds an unfinished run; continue it with --resume, or start over with --force")
    earlier = store.first(checkpoint).require(StoredNetwork) if resume else None

    from pinna.learning.architectures import architecture
    from pinna.learning.examples import Examples, Rendered, Stored
    from pinna.learning.training import Training

    recipe = replace(recipe_of(earlier), **given) if earlier else Recipe(**architecture(str(arch)).recipe | given)
    rendering = [name for name in RENDERING_FIELDS if name in given]
    resumes_rendering = earlier is not None and earlier.examples == earlier.rig
    piped = PipedData(dataset, may_come=not (rendering or resumes_rendering or rank_and_size()[1] > 1))
    own_rig = load_rig(rig)
    if rank_and_size()[1] > 1 and not isinstance(piped.place, Path | None):
        raise PinnaError("the processes of torchrun cannot share a pipe; give the dataset as a file")
    with ExitStack() as stack:
        if piped.place is None:
            examples: Examples = Rendered(recipe, own_rig, device)
        elif rendering:
            raise typer.BadParameter(
                "the dataset decides this; leave it out", param_hint=f"--{rendering[0].replace('_', '-')}"
            )
        else:
            examples = Stored(stack.enter_context(store.random_access(piped.place)), recipe.depth)
        if own_rig:
            matching_rig(examples.rig, "the dataset", own_rig)
        training = Training(examples, recipe, device, (this_step(recipe.seed),), own_rig, say)
        if earlier:
            training.resume(earlier)
        supervise(training, piped, checkpoint, output)
