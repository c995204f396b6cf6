from dataclasses import asdict

from pinna_cli.options import Force, Json, TableOutput


def run(json: Json = False, output: TableOutput = None, force: Force = False) -> None:
    """List the model's 144 parameters.

    `sample` draws each within default ± reach. Files must keep between low and high.

    Example: pinna rig | grep tragus
    """
    from pinna.rig.parameters import PARAMETERS
    from pinna_cli.outputs import TableSink

    TableSink(output, json, force).write([asdict(parameter) for parameter in PARAMETERS])
