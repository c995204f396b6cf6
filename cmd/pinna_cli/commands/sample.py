from typing import Annotated

import typer

from pinna_cli.options import Force, Group, Output, RigFile, Seed


def run(
    n: Annotated[int, typer.Option("-n", min=1, metavar="N", help="Number of ears.")] = 100,
    seed: Seed = 0,
    vary: Annotated[
        list[Group] | None, typer.Option(help="A group to vary; may be repeated.  [default: location]")
    ] = None,
    spread: Annotated[
        float, typer.Option(min=0, metavar="X", help="Multiplies each range; 0 gives the template.")
    ] = 1.0,
    rig: RigFile = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Draw random ears from the model.

    By default the curves' 54 locations are uniform within ±1 mm, as in the study.

    Example: pinna sample -n 1000 --vary all -o ears.h5
    """
    from pinna.rig.sampling import sample
    from pinna_cli.inputs import load_rig
    from pinna_cli.outputs import Sink

    sink = Sink(output, "parameters.h5", force, [rig])
    sink.write(sample(n, seed, vary or ["location"], spread, load_rig(rig)), seed)
