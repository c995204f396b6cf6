from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Embedder, Force, FullBand, Json, Seed, SoundMetrics, TableOutput


def run(
    a: Annotated[Path, typer.Argument(metavar="A", help="A sound file, or a folder of them.")],
    b: Annotated[Path, typer.Argument(metavar="B")],
    metric: SoundMetrics = None,
    full_band: FullBand = False,
    embedder: Embedder = None,
    each: Annotated[bool, typer.Option("--each", help="Folders: a row for each pair, not their mean.")] = False,
    seed: Seed = 0,
    json: Json = False,
    output: TableOutput = None,
    force: Force = False,
) -> None:
    """Measure how two sounds, or two folders of sounds, differ as textures.

    Binaural sound is compared ear by ear. `level` is the difference in dB, which CPM ignores, and `covers` gives each
    metric's band.

    Example: pinna sound-distance calm.wav storm.wav --metric cpm --metric gm
    """
    from pinna.sound.folders import compare_sounds
    from pinna.sound.metrics import Metrics
    from pinna_cli.messages import say
    from pinna_cli.outputs import TableSink

    sink = TableSink(output, json, force, [a, b])
    for path in (a, b):
        path.stat()  # a missing one is refused before the embedder loads
    sink.write(compare_sounds(a, b, Metrics(metric or (), full_band, embedder, seed), each, say))
