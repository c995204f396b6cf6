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
    from pinna.data.table import Table
    from pinna.files.sounds import sound_files
    from pinna.sound.folders import compare, paired
    from pinna.sound.metrics import Metrics
    from pinna_cli.messages import say
    from pinna_cli.outputs import TableSink

    sink, pairs = TableSink(output, json, force, [a, b]), paired(sound_files(a), sound_files(b), say)
    rows = compare(pairs, Metrics(metric or (), full_band, embedder, seed), each)
    sink.write(Table.of({"id": str(a), "versus": str(b), **row} for row in rows))
