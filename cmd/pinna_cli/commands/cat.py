from itertools import chain

from pinna_cli.options import Force, Inputs, Output, RigFile, Units


def run(
    sources: Inputs = None, rig: RigFile = None, units: Units = None, output: Output = None, force: Force = False
) -> None:
    """Join files or saved streams of one kind.

    With one input and -o, this turns a saved stream, a table or the pose in a .blend into a plain file.

    Example: pinna cat views-1.h5 views-2.h5 -o views.h5
    """
    from pinna.data.views import Dataset
    from pinna.errors import PinnaError
    from pinna.learning.dataset import distinct
    from pinna_cli.inputs import Source
    from pinna_cli.outputs import Sink

    sink = Sink(output, "joined.h5", force, [*(sources or ()), rig])
    rest = Source(sources, rig, units).read_all(sources)
    first = next(rest)
    if first.kind == "network" and next(rest, None):
        raise PinnaError("a network cannot be joined with anything; keep each in its own file")
    batches = chain([first], rest)
    sink.write(distinct(batch.require(Dataset) for batch in batches) if first.kind == "dataset" else batches)
