"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

Unit = StrEnum("Unit", ["mm", "cm", "m", "in"])
Group = StrEnum("Group", ["location", "rotation", "scale", "shape", "pose", "all"])
Processor = StrEnum("Processor", ["auto", "cpu", "cuda"])
Encoding = StrEnum("Encoding", ["mm", "m", "v1", "v3"])
ViewCount = StrEnum("ViewCount", ["1", "3", "9", "25"])

Input = Annotated[
    Path | None, typer.Argument(metavar="[IN]", help="A file, or - or nothing for stdin.", show_default=False)
]
Inputs = Annotated[
    list[Path] | None, typer.Argument(metavar="[IN]...", help="Files, or - or nothing for stdin.", show_default=False)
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
    Unit | None, typer.Option(help="The unit of mesh files (default mm), and of BezierPPM's v1 and v2 tables.")
]
RigFile = Annotated[
    Path | None, typer.Option("--rig", metavar="FILE.blend", help="Your own rig in place of the built-in one.")
]
DepthEncoding = Annotated[
    Encoding | None, typer.Option(help="What the EXR files of a folder hold.  [default: by their values]")
]
Device = Annotated[Processor, typer.Option(help="Where the network runs; auto takes CUDA if there is one.")]
