from dataclasses import replace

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
    from pinna.data.batch import Histories
    from pinna.files.tables import table
    from pinna.rig.anthropometry import measurements
    from pinna_cli.inputs import Source
    from pinna_cli.messages import counted
    from pinna_cli.outputs import TableSink

    sink, inputs, histories = TableSink(output, json, force, [source]), Source([source], rig, units), Histories()
    rows = table(measurements(histories.noting(counted(inputs.read(source))), inputs.rig))
    sink.write(replace(rows, history=histories.merged))
