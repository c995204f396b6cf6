"""Where a sound goes: a named file, a pipe, or a default name when people are watching stdout."""

from pathlib import Path

from pinna.data.sound import Sound
from pinna.files.sounds import encode, writable_format, write_sound
from pinna_cli.claims import Paths, claim
from pinna_cli.messages import say
from pinna_cli.stdout import destination, print_bytes


class SoundSink:
    """A sound's output. Make it before the work starts, so that it can refuse in time."""

    def __init__(self, path: Path | None, default: str, force: bool, inputs: Paths = None) -> None:
        path, self.announce = destination(path, default)
        if path:
            writable_format(path)
        self.path = path and claim(path, force, inputs)

    def write(self, sound: Sound) -> None:
        if not self.path:
            print_bytes(encode(sound))
            return
        write_sound(self.path, sound)
        if self.announce:
            say(f"wrote {self.path}")
