"""Where a sound goes: a named file, a pipe, or a default name when people are watching stdout."""

from pathlib import Path

from pinna.data.sound import Sound
from pinna.errors import PinnaError
from pinna.files.atomic import new_file
from pinna.files.meshes import format_of
from pinna.files.sounds import WRITABLE, encode
from pinna_cli.messages import say
from pinna_cli.outputs import Paths, claim, destination, print_bytes


class SoundSink:
    def __init__(self, path: Path | None, default: str, force: bool, inputs: Paths = None) -> None:
        path, self.announce = destination(path, default)
        if path and format_of(path) not in WRITABLE:
            raise PinnaError(f"cannot write a sound as {path.name}; end the name in one of {', '.join(WRITABLE)}")
        self.path = path and claim(path, force, inputs)

    def write(self, sound: Sound) -> None:
        if not self.path:
            return print_bytes(encode(sound))
        with new_file(self.path) as part:
            part.write_bytes(encode(sound, format_of(self.path)))
        if self.announce:
            say(f"wrote {self.path}")
