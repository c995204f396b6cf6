from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import DepthEncoding, Device, Force, Input, Output, Processor, RigFile

Split = StrEnum("Split", ["train", "validation", "test", "all"])
TRAINED = Path("network.h5")  # what `train` writes by default


def run(
    source: Input = None,
    network: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A network from `pinna train`, or `shipped`.  [default: ./network.h5 if it exists, else shipped]",
        ),
    ] = None,
    split: Annotated[Split | None, typer.Option(help="Which ears of a dataset.  [default: test]")] = None,
    no_refine: Annotated[bool, typer.Option("--no-refine", help="The network's answer alone.")] = False,
    device: Device = Processor.auto,
    depth_encoding: DepthEncoding = None,
    rig: RigFile = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Recover parameters from views, or a folder of them, with a network.

    The answer is then refined against the depth views. Each has its residual against the views, and a poor one is
    flagged. True values are passed on as `target`, so that `pinna distance` needs nothing else.

    Example: pinna sample | pinna render | pinna predict | pinna distance | pinna stats
    """
    from pinna.data.ears import Predictions
    from pinna.data.network import StoredNetwork
    from pinna.errors import PinnaError
    from pinna.files import store
    from pinna.learning.recipe import SHIPPED
    from pinna.rig.interface import matching_rig
    from pinna_cli.inputs import Source
    from pinna_cli.memory import return_large_blocks
    from pinna_cli.messages import say
    from pinna_cli.outputs import Sink

    network = network or (TRAINED if TRAINED.exists() else Path("shipped"))
    network = SHIPPED if str(network) == "shipped" else network
    sink = Sink(output, "predictions.h5", force, [source, network])
    if not network.exists():
        raise PinnaError(f"there is no network {network}; make one with `pinna train`, or use --network shipped")
    inputs, stored = Source([source], rig, depth_encoding=depth_encoding), store.first(network).require(StoredNetwork)
    if inputs.rig:
        matching_rig(stored.rig, "the shipped network" if network == SHIPPED else str(network), inputs.rig)
    views = inputs.read(source)

    from pinna.learning.devices import choose_device
    from pinna.learning.network import Network
    from pinna.learning.prediction import predict

    model = Network.of(stored, inputs.rig).place(choose_device(device, say))
    del stored
    if not no_refine and not model.body.any_cameras:
        return_large_blocks()
    poor: list[str] = []
    made: set[str] = set()

    def noted(batch: Predictions) -> Predictions:
        made.update(batch.rows)
        if batch.poor is not None:
            poor.extend(batch.id[batch.poor])
        return batch

    sink.write(map(noted, predict(views, model, split, not no_refine, inputs.rig)))
    refined = ", and refined against depth" if "unrefined" in made else "; did not refine, as there is no depth"
    say(
        f"ran {model.name}{', which ships with pinna' if network == SHIPPED else f' from {network}'}"
        + refined * (not no_refine)
    )
    if poor:
        some = ", ".join(poor[:3]) + ", ..." * (len(poor) > 3)
        say(f"flagged {len(poor):,} as POOR, far from the views ({some}); check frame and unit, or use `pinna fit`")
