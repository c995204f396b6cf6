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
    from pinna.learning.shipped import SHIPPED, network_file, read_network
    from pinna_cli.inputs import Source
    from pinna_cli.memory import return_large_blocks
    from pinna_cli.messages import say
    from pinna_cli.outputs import Sink

    default = TRAINED if TRAINED.exists() else SHIPPED
    network = network_file(network or default)
    sink = Sink(output, "predictions.h5", force, [source, network])
    stored = read_network(network)
    inputs = Source([source], rig, depth_encoding=depth_encoding)
    views = inputs.read(source)

    from pinna.learning.architectures import architecture
    from pinna.learning.prediction import predict

    predictions = predict(views, stored, split, not no_refine, inputs.rig, device, say)
    if not no_refine and architecture(stored.architecture).frees_large_blocks:
        return_large_blocks()
    ran = f"ran {stored.name}, which ships with pinna" if network == SHIPPED else f"ran {stored.name} from {network}"
    del stored  # the network has its own copy of the weights
    refined = False

    def noted(batch: Predictions) -> Predictions:
        nonlocal refined
        refined |= batch.unrefined is not None
        return batch

    sink.write(map(noted, predictions))
    say(f"{ran}, and refined against depth" if refined else ran)
