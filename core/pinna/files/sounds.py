"""Reads and writes sound files, through libsndfile."""

import io
import re
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from pinna.data.sound import Sound
from pinna.errors import PinnaError
from pinna.files.atomic import new_file
from pinna.files.names import format_of

FORMATS = "wav", "flac", "ogg", "opus", "mp3", "aif", "aiff", "caf", "w64", "rf64", "au"
WRITABLE = "wav", "flac"
MOST_SAMPLES = 250_000_000  # a gigabyte in memory
LOWEST_RATE = 4000
HIGHEST_RATE = 768_000
HUGE_SAMPLE = 1e6  # 120 dB above full scale

_UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's word for it
_UNKNOWN_BYTES = 0x7F00_0000  # SoX, arecord and FFmpeg state this many or more when they write into a pipe
_CHUNK_HEADER_BYTES = 8  # which a stated size may count too
_START_BYTES = 4096  # in which an MP3's header is looked for
_LEAST_OF_MP3 = 0.99  # of the frames that its header states
_TAG_BYTES = 2048  # may follow the sound
_BLOCK_FRAMES = 1 << 20
_LOGGED_SIZES = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")


class _SequentialFile(soundfile.SoundFile):
    """Read straight through. soundfile seeks after each read, which fails in a FLAC file of unknown length."""

    def seekable(self) -> bool:
        return False


def _is_cut_off(file: soundfile.SoundFile, frames_read: int, start: bytes) -> bool:
    """libsndfile reads what there is of a file that was cut off, and says so in its log alone."""
    for stated, found in _LOGGED_SIZES.findall(file.extra_info):
        if int(found) + _CHUNK_HEADER_BYTES < int(stated) < _UNKNOWN_BYTES:
            return True
    is_length_known = file.frames != _UNKNOWN_FRAMES
    if file.format == "OGG":
        return "lacks an end-of-stream" in file.extra_info or not is_length_known
    if file.format == "MP3":  # whose length is only estimated, unless it has one of these headers
        has_header = b"Xing" in start or b"Info" in start
        return has_header and frames_read < _LEAST_OF_MP3 * file.frames
    return file.format == "FLAC" and is_length_known and frames_read < file.frames


def _check_header(file: soundfile.SoundFile, name: str) -> None:
    if file.channels > 2:
        raise PinnaError(f"{name} has {file.channels} channels; give mono or binaural sound")
    if not LOWEST_RATE <= file.samplerate <= HIGHEST_RATE:
        raise PinnaError(
            f"{name} has a rate of {file.samplerate} Hz; give one from {LOWEST_RATE:,} to {HIGHEST_RATE:,}"
        )


def _check_length(frames: int, channels: int, name: str) -> None:
    if frames * channels > MOST_SAMPLES:
        raise PinnaError(f"{name} has more than {MOST_SAMPLES:,} samples; cut it shorter")


def _read_frames(file: soundfile.SoundFile, name: str) -> np.ndarray:
    """(n, channels). A program that writes into a pipe cannot state the length, so a short block marks the end."""
    if file.frames == _UNKNOWN_FRAMES:
        block_frames = _BLOCK_FRAMES
    else:
        _check_length(file.frames, file.channels, name)
        block_frames = file.frames + 1
    blocks = [file.read(block_frames, "float32", always_2d=True)]
    while len(blocks[-1]) == block_frames:
        _check_length(len(blocks) * block_frames, file.channels, name)
        blocks.append(file.read(block_frames, "float32", always_2d=True))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _unread_bytes(handle: IO[bytes]) -> int:
    position = handle.tell()
    return handle.seek(0, io.SEEK_END) - position


def _decode(handle: IO[bytes], name: str) -> Sound:
    start = handle.read(_START_BYTES)
    if not start:
        raise PinnaError(f"{name} is empty; the command that should have written it failed or never ran")
    handle.seek(0)
    with _SequentialFile(handle) as file:
        _check_header(file, name)
        frames = _read_frames(file, name)
        if _is_cut_off(file, len(frames), start):
            raise PinnaError(f"{name} is cut off after {len(frames) / file.samplerate:.3g} s; copy or make it again")
        # libsndfile stops at the length that it estimates for an MP3, or that an RF64 from a pipe states.
        may_stop_early = file.format == "MP3" or not frames.size
        if may_stop_early and _unread_bytes(handle) > _TAG_BYTES:
            raise PinnaError(f"{name} does not state its length, and cannot be read whole; give WAV or FLAC")
        return Sound(frames.T, file.samplerate, name)


def read_sound(place: str | Path | IO[bytes]) -> Sound:
    """Read a mono or binaural sound, in any format that libsndfile reads.

    - `place`: the file's name, or a binary stream, which is read to its end. A sound that was cut off is refused.
    """
    name = str(place) if isinstance(place, str | Path) else "the input"
    with open(place, "rb") if isinstance(place, str | Path) else io.BytesIO(place.read()) as handle:
        try:
            sound = _decode(handle, name)
        except soundfile.SoundFileError:
            raise PinnaError(
                f"{name} is cut off, or not a sound file that can be read; save it as WAV or FLAC"
            ) from None
    if not all(np.abs(channel).max(initial=0) < HUGE_SAMPLE for channel in sound.samples):
        raise PinnaError(f"{name} holds NaN or huge samples; export it again")
    return sound


def writable_format(path: Path) -> str:
    """The format that a name asks for, or an error."""
    if format_of(path) not in WRITABLE:
        raise PinnaError(f"cannot write a sound as {path.name}; end the name in one of {', '.join(WRITABLE)}")
    return format_of(path)


def encode(sound: Sound, form: str = "wav") -> bytes:
    """A file's contents, with 24 bits a sample."""
    buffer = io.BytesIO()
    soundfile.write(buffer, sound.samples.T, sound.rate, "PCM_24", format=form)
    return buffer.getvalue()


def write_sound(path: str | Path, sound: Sound) -> None:
    """Write a sound with 24 bits a sample.

    - `path`: ends in .wav or .flac, which chooses the format.
    - `sound`: is refused if it passes full scale.
    """
    path = Path(path)
    if np.abs(sound.samples).max(initial=0) > 1:
        raise PinnaError(f"{sound.name} would clip; lower its gain")
    with new_file(path) as part:
        part.write_bytes(encode(sound, writable_format(path)))
