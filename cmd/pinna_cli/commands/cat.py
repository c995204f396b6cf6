from pinna_cli.options import Force, Inputs, Output, RigFile, Units


def run(
    sources: Inputs = None, rig: RigFile = None, units: Units = None, output: Output = None, force: Force = False
) -> None:
    """Join files or saved streams of one kind, or all in a folder.

    Fits of different heads can share a file. With one input and -o, this turns a saved stream, a table or the pose in a
    .blend into a plain file.

    Example: pinna cat views-1.h5 views-2.h5 -o views.h5
    """
    from pinna import cat
    from pinna_cli.inputs import Source
    from pinna_cli.outputs import Sink

    sink = Sink(output, "joined.h5", force, [*(sources or ()), rig])
    sink.write(cat(Source(sources, rig, units)))
