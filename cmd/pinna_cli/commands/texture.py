from typing import Annotated

import typer

from pinna_cli.options import Controls, Force, Seed, SoundOutput, assignments, refuse_unused


def run(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Without one, lists them all.")] = None,
    controls: Controls = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="Its length.")] = 2.0,
    rate: Annotated[int, typer.Option(metavar="HZ", help="Samples a second.")] = 48000,
    seed: Seed = 0,
    output: SoundOutput = None,
    force: Force = False,
) -> None:
    """Synthesise a sound texture.

    The textures are fm, wind, windchimes, chimes, tapping, pops, chirps, applause, bees and drums.

    Example: pinna texture drums --set tempo=0.8 -o drums.wav
    """
    from pinna.sound.textures import texture, texture_name, texture_table
    from pinna_cli.outputs import TableSink
    from pinna_cli.sound_output import SoundSink

    if name is None:
        refuse_unused(context, "without a texture's name", "controls", "seconds", "rate", "seed")
        TableSink(output, False, force).write(texture_table())
        return
    sink = SoundSink(output, f"{texture_name(name)}.wav", force)
    sink.write(texture(name, assignments(controls), seed, seconds, rate))
