"""Options that several commands share."""

import math
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

Unit = StrEnum("Unit", ["mm", "cm", "m", "in"])
Group = StrEnum("Group", ["location", "rotation", "scale", "shape", "pose", "all"])
Processor = StrEnum("Processor", ["auto", "cpu", "cuda"])
Encoding = StrEnum("Encoding", ["mm", "m", "v1", "v3"])
SoundMetric = StrEnum("SoundMetric", ["l2", "fad", "cpm", "gm", "gmcos", "agm"])
ViewCount = StrEnum("ViewCount", ["1", "3", "9", "25"])

Input = Annotated[
    Path | None, typer.Argument(metavar="[IN]", help="A file, or - or nothing for stdin.", show_default=False)
]
Inputs = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[IN]...", help="Files or folders, or - or nothing for stdin.", show_default=False),
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write this HDF5 file, not stdout.")
]
TableOutput = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write a .h5, .csv or .jsonl file, not stdout.")
]
Force = Annotated[bool, typer.Option("--force", "-f", help="Replace an existing output.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a row.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, metavar="S", help="Seed of the random numbers.")]
Units = Annotated[
    Unit | None,
    typer.Option(help="The unit of mesh files (default: mm, or m by their size), and of BezierPPM's v1 and v2 tables."),
]
RigFile = Annotated[
    Path | None, typer.Option("--rig", metavar="FILE.blend", help="Your own rig in place of the built-in one.")
]
DepthEncoding = Annotated[
    Encoding | None, typer.Option(help="What the EXR files of a folder hold.  [default: by their values]")
]
Device = Annotated[Processor, typer.Option(help="Where the network runs; auto takes CUDA if there is one.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")]
Jitter = Annotated[
    float | None, typer.Option(metavar="DEGREES", help="Flaw: each camera's angles are off, with this SD.")
]
DistanceError = Annotated[
    float | None, typer.Option(metavar="SHARE", help="Flaw: each camera's distance is off by up to this share.")
]
LampJitter = Annotated[
    float | None, typer.Option(metavar="DEGREES", help="Flaw: each lamp is off by up to this, and in brightness.")
]
DepthNoise = Annotated[float | None, typer.Option(metavar="MM", help="Flaw: noise in depth, with this SD.")]
Holes = Annotated[float | None, typer.Option(metavar="SHARE", help="Flaw: this share of the ear has no depth.")]
SoundMetrics = Annotated[
    list[SoundMetric] | None, typer.Option("--metric", help="May be repeated.  [default: all but fad]")
]
FullBand = Annotated[bool, typer.Option("--full-band", help="Take all metrics but fad to 20 kHz, not 8 or 10.")]
Embedder = Annotated[
    str | None, typer.Option(metavar="NAME|DIR", help="Adds fad, with this model.  [default: openai/whisper-tiny]")
]
Controls = Annotated[
    list[str] | None, typer.Option("--set", metavar="CONTROL=X", help="A texture's, from 0 to 1.  [default: 0.5]")
]
SoundOutput = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write a .wav or .flac file, not stdout.")
]


def refuse_unused(context: typer.Context, case: str, *names: str) -> None:
    """Refuse the named parameters, if they were given, since they would do nothing in this case."""
    for parameter in context.command.params:
        source = context.get_parameter_source(str(parameter.name))
        if parameter.name in names and source and source.name == "COMMANDLINE":
            raise typer.BadParameter(f"it does nothing {case}; leave it out", param_hint=parameter.opts[0])


def numbers(text: str | None, option: str, count: int | None = None) -> tuple[float, ...]:
    """An option's value of numbers between commas: `count` of them, or any number."""
    if text is None:
        return ()
    with suppress(ValueError):
        found = tuple(map(float, text.split(",")))
        if all(map(math.isfinite, found)) and count in (None, len(found)):
            return found
    wanted = f"{count} numbers" if count else "numbers"
    raise typer.BadParameter(f"give {wanted} between commas", param_hint=option)


def assignments(texts: list[str] | None) -> dict[str, float]:
    """The values of --set."""
    pairs = (text.partition("=") for text in texts or ())
    return {name: numbers(value, f"--set {name}=", 1)[0] for name, _, value in pairs}
