from pinna_cli.options import Force, Input, Json, RigFile, TableOutput, Units


def run(
    source: Input = None,
    rig: RigFile = None,
    units: Units = None,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Measure CIPIC's d1 to d8 (mm), rotation and flare (degrees).

    Example: pinna fit scan.ply | pinna measure
    """
    from pinna.rig.anthropometry import measurements
    from pinna_cli.inputs import Source
    from pinna_cli.messages import counted
    from pinna_cli.outputs import TableSink

    sink = TableSink(output, json, force, [source])
    inputs = Source([source], rig, units)
    sink.write(measurements(counted(inputs.read(source)), inputs.rig))
