from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, SoundOutput, numbers

OFF_DEGREES = 4  # the default grid is nowhere further from a direction


def run(
    sofa: Annotated[Path, typer.Argument(metavar="HRTF.sofa")],
    sound: Annotated[
        Path | None,
        typer.Argument(metavar="[SOUND]", help="A file, - for stdin, or a texture's name.  [default: noise bursts]"),
    ] = None,
    azimuth: Annotated[
        float | None, typer.Option(min=-360, max=360, metavar="DEG", help="0 is ahead, 90 left.")
    ] = None,
    elevation: Annotated[float | None, typer.Option(min=-90, max=90, metavar="DEG", help="90 is above.")] = None,
    path: Annotated[
        str | None, typer.Option(metavar="NAME|AZ,EL:AZ,EL...", help="circle, overhead, or points.  [default: circle]")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.5, max=600, metavar="S", help="Of the bursts or a texture.")] = 8.0,
    gain: Annotated[float | None, typer.Option(metavar="DB", help="[default: 0, or less if that would clip]")] = None,
    same_gain_as: Annotated[
        list[Path] | None, typer.Option(metavar="OTHER.sofa", help="Choose a gain that suits this HRTF too.")
    ] = None,
    output: SoundOutput = None,
    force: Force = False,
) -> None:
    """Render a sound for headphones, from one direction or along a path.

    The result never clips. To compare two HRTFs, render each with --same-gain-as the other.

    Example: pinna listen me.sofa --path overhead -o overhead.wav
    """
    from pinna.files.sofa import read_sofa
    from pinna.files.sounds import read_sound
    from pinna.sound.binaural import PATHS, listen, nearest, noise_bursts
    from pinna.sound.textures import known, texture
    from pinna_cli.inputs import PIPE_PATIENCE_SECONDS, data_is_piped, place
    from pinna_cli.messages import say
    from pinna_cli.sound_output import SoundSink

    still = azimuth is not None or elevation is not None
    if still and path:
        raise typer.BadParameter("give a direction or a --path, not both")
    points = [(azimuth or 0, elevation or 0)] if still else PATHS.get(path or "circle")
    route = points or [numbers(point, "--path", 2) for point in str(path).split(":")]
    sink = SoundSink(output, "listen.wav", force, [sofa, sound, *(same_gain_as or ())])
    hrtf, others = read_sofa(sofa).require_binaural(), [read_sofa(other) for other in same_gain_as or ()]
    if sound is None and not data_is_piped(PIPE_PATIENCE_SECONDS, b"R"):
        source = noise_bursts(seconds, round(hrtf.rate))
    elif sound and not sound.exists() and known(str(sound)):
        source = texture(str(sound), seconds=seconds)
    else:
        source = read_sound(place(sound))
    heard, gain = listen(hrtf, source, route, gain, others)
    sink.write(heard)
    if len(source.samples) > 1:
        say(f"mixed the two channels of {source.name} into one source")
    if (off := nearest(hrtf, route, 200)[1]) > OFF_DEGREES:
        say(f"took the nearest directions that {sofa} has, which are up to {off:.0f}° off")
    say(f"rendered {heard.seconds:.1f} s of {source.name} at a gain of {gain:g} dB")
