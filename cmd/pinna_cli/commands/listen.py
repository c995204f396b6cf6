from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from pinna_cli.options import Force, SoundOutput, numbers, refuse_unused


def run(
    context: typer.Context,
    sofa: Annotated[Path, typer.Argument(metavar="HRTF.sofa")],
    sound: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SOUND]",
            help="A file, - for stdin, or a texture's name.  [default: stdin if it is redirected, else noise bursts]",
        ),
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
    from pinna.sound.binaural import PATHS, Waypoints, listen, noise_bursts
    from pinna.sound.textures import find_texture, texture
    from pinna_cli import stdin
    from pinna_cli.inputs import place
    from pinna_cli.messages import say
    from pinna_cli.sound_output import SoundSink

    route: str | Waypoints
    if azimuth is not None or elevation is not None:
        if path:
            raise typer.BadParameter("give a direction or a --path, not both")
        route = [(azimuth or 0, elevation or 0)]
    elif path and path not in PATHS:
        route = [numbers(point, "--path", 2) for point in path.split(":")]
    else:
        route = path or "circle"
    other_files = same_gain_as or []
    sink = SoundSink(output, "listen.wav", force, [sofa, sound, *other_files])

    hrtf = replace(read_sofa(sofa, say).require_binaural(), name=str(sofa))
    others = [read_sofa(file, say) for file in other_files]
    if sound is None and not stdin.brings("a sound", "noise bursts"):
        source = noise_bursts(seconds, round(hrtf.rate))
    elif sound and not sound.exists() and find_texture(str(sound)):
        source = texture(str(sound), seconds=seconds)
    else:
        refuse_unused(context, "with a recording, which keeps its length", "seconds")
        source = read_sound(place(sound))

    notes: list[str] = []  # they describe the output, so they wait until it is written
    heard, gain = listen(hrtf, source, route, gain, others, notes.append)
    sink.write(heard)
    for note in notes:
        say(note)
    say(f"rendered {heard.seconds:.1f} s of {source.name} at a gain of {gain:g} dB")
