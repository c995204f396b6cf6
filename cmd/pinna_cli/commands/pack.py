from typing import Annotated

import typer

from pinna_cli.options import DepthEncoding, Force, Inputs, Output, RigFile, Seed


def run(
    sources: Inputs = None,
    split: Annotated[
        str, typer.Option(metavar="A/B/C", help="Per cent for training, validation and test.")
    ] = "72/8/20",
    seed: Seed = 0,
    depth_encoding: DepthEncoding = None,
    rig: RigFile = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Merge views into a dataset, split by ear.

    Inputs are views or folders of PNG and EXR. They must share their rig and cameras, and no ear may come twice.

    Example: pinna pack shard-*.h5 -o dataset.h5
    """
    from pinna.learning.dataset import pack
    from pinna_cli.inputs import Source
    from pinna_cli.outputs import Sink

    try:
        shares = [float(share) for share in split.split("/")]
    except ValueError:
        raise typer.BadParameter("write it like 72/8/20", param_hint="--split") from None
    sink = Sink(output, "dataset.h5", force, sources)
    views = Source(sources, rig, depth_encoding=depth_encoding)
    sink.write(pack(views, shares, seed), seed)
