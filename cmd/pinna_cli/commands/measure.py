from pinna_cli.options import Force, Inputs, Json, RigFile, TableOutput, Units


def run(
    sources: Inputs = None,
    rig: RigFile = None,
    units: Units = None,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Measure CIPIC's d1 to d8 (mm), rotation and flare (degrees).

    Many files, or a folder of them, give one table.

    Example: pinna fit scan.ply | pinna measure
    """
    from pinna import measurements
    from pinna_cli.inputs import Source
    from pinna_cli.messages import counted
    from pinna_cli.outputs import TableSink

    sink = TableSink(output, json, force, sources)
    ears = Source(sources, rig, units)
    sink.write(measurements(counted(ears), ears.rig))
