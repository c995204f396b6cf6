"""Entry point: the list of commands, and how failures end."""

import errno
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer

from pinna.errors import PinnaError, PinnaWarning
from pinna.kernels import when_compiling
from pinna.version import __version__
from pinna_cli.exit_status import signalled
from pinna_cli.messages import COMPILING, hush, reword_with, say, status
from pinna_cli.wording import Wording

COMMANDS = (
    "sample",
    "render",
    "pack",
    "train",
    "predict",
    "fit",
    "mesh",
    "measure",
    "distance",
    "head",
    "hrtf",
    "hrtf-distance",
    "listen",
    "texture",
    "sound-distance",
    "sensitivity",
    "stats",
    "show",
    "cat",
    "table",
    "rig",
)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in COMMANDS:
    app.command(_name)(import_module(f"pinna_cli.commands.{_name.replace('-', '_')}").run)


def _version(asked: bool) -> None:
    if asked:
        print(f"pinna {__version__}")
        raise typer.Exit


@app.callback()
def _pinna(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """From outer ears to HRTFs and what is heard through them, in small commands that pipe HDF5 to each other.

    Lengths are in mm and angles in degrees; +x is front, +y left and +z up.

    Example: pinna sample | pinna render | pinna show -o views.png
    """


def _say_warnings() -> None:
    """Show each `PinnaWarning` as a message of the command, and all other warnings as Python does."""
    as_python_does = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **options: Any) -> None:
        if category is PinnaWarning:
            say(str(message))
        else:
            as_python_does(message, category, *place, **options)

    warnings.showwarning = show
    warnings.simplefilter("always", PinnaWarning)


def main() -> None:
    # The library has its own threads. OpenBLAS then need not even start its own, which would spin for a while.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP, and that must stay
            signal.signal(number, lambda number, _: sys.exit(signalled(number)))
    # Always buffered: under PYTHONUNBUFFERED, a write that the pipe takes only in part would lose the rest in silence.
    sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    command = typer.main.get_command(app)
    reword_with(Wording(command))
    _say_warnings()
    when_compiling(lambda: say(COMPILING))
    try:
        command(prog_name="pinna")
    except PinnaError as error:
        hush(False)
        say(str(error))
        sys.exit(1)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            say(f"cannot write {error.filename or 'a cache or temporary file'}: {error.strerror}; make room")
        else:
            remedy = "; check the name" if error.errno in (errno.ENOENT, errno.EISDIR, errno.ENOTDIR) else ""
            say(f"cannot use {error.filename or 'a file'}: {error.strerror or error}{remedy}")
        sys.exit(1)
    except MemoryError:
        say("out of memory; use smaller views, batches or meshes")
        sys.exit(1)
    finally:
        status()
