from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import DepthEncoding, Device, Force, Input, Output, Processor, RigFile

Split = StrEnum("Split", ["train", "validation", "test", "all"])


def run(
    source: Input = None,
    network: Annotated[Path, typer.Option(metavar="FILE", help="A network from `pinna train`.")] = Path("network.h5"),
    split: Annotated[Split | None, typer.Option(help="Which ears of a dataset.  [default: test]")] = None,
    no_refine: Annotated[bool, typer.Option("--no-refine", help="The network's answer alone.")] = False,
    device: Device = Processor.auto,
    depth_encoding: DepthEncoding = None,
    rig: RigFile = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Recover parameters from views, or a folder of them, with a network.

    The answer is then refined against the depth views. True values are passed on as `target`, so
    that `pinna distance` needs nothing else.

    Example: pinna predict dataset.h5 --network network.h5 | pinna distance | pinna stats
    """
    from pinna.errors import PinnaError
    from pinna.files import store
    from pinna.rig.interface import matching_rig
    from pinna_cli.inputs import Source
    from pinna_cli.memory import return_large_blocks
    from pinna_cli.messages import say
    from pinna_cli.outputs import Sink

    if not no_refine:
        return_large_blocks()
    sink = Sink(output, "predictions.h5", force, [source, network])
    if not network.exists():
        raise PinnaError(f"there is no network {network}; make one with `pinna train`, or name one with --network")
    inputs, stored = Source(rig, depth_encoding=depth_encoding), store.first(network).require("network")
    if inputs.rig:
        matching_rig(stored.rig, str(network), inputs.rig)
    views = inputs.read(source)

    from pinna.learning.network import Network, choose_device
    from pinna.learning.prediction import predict

    model = Network.of(stored).place(choose_device(device))
    del stored
    answers = predict(views, model, split, not no_refine, inputs.rig)
    first = next(answers)
    sink.write(chain([first], answers))
    refined = ", and refined against depth" if "unrefined" in first.rows else "; did not refine, as there is no depth"
    say(f"ran {model.name} from {network}" + refined * (not no_refine))
