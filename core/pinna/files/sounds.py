"""Sound files, folders of them, and listeners' ranks."""

import io
import re
from collections import defaultdict
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from pinna.data.sound import Sound
from pinna.errors import PinnaError
from pinna.files import delimited
from pinna.files.atomic import new_file
from pinna.files.meshes import format_of

FORMATS = "wav", "flac", "ogg", "opus", "mp3", "aif", "aiff", "caf", "w64", "rf64", "au"
WRITABLE = "wav", "flac"
MOST_SAMPLES = 250_000_000
RATES = 4000, 768_000
_UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's word for it
_UNKNOWN_BYTES = 0x7F00_0000  # SoX, arecord and FFmpeg state this many or more when they write into a pipe
_TAG_BYTES = 2048  # may follow the sound
_BLOCK_FRAMES = 1 << 20
_NUMBER = re.compile(r"((?:(?<![^_=])-)?\d+(?:\.\d+)?)")  # a hyphen is a sign only at the start, or after _ or =


class _Unsought(soundfile.SoundFile):
    """Read straight through. soundfile seeks after each read, which fails in a FLAC file of unknown length."""

    def seekable(self) -> bool:
        return False


def _is_cut_off(file: soundfile.SoundFile, frames: int, start: bytes) -> bool:
    """libsndfile reads what there is of a file that was cut off, and says so in its log alone."""
    for stated, found in re.findall(
        r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", file.extra_info
    ):
        if int(found) + 8 < int(stated) < _UNKNOWN_BYTES:
            return True
    if file.format == "OGG":
        return "lacks an end-of-stream" in file.extra_info or file.frames == _UNKNOWN_FRAMES
    if file.format == "MP3":  # whose length is only estimated, unless it has one of these headers
        return (b"Xing" in start or b"Info" in start) and frames < 0.99 * file.frames
    return file.format == "FLAC" and frames < file.frames != _UNKNOWN_FRAMES


def _samples(file: soundfile.SoundFile, name: str, start: bytes) -> np.ndarray:
    """(channels, n). A program that writes into a pipe cannot state the length, so the end alone shows it."""
    too_long = PinnaError(f"{name} has more than {MOST_SAMPLES:,} samples; cut it shorter")
    known = file.frames != _UNKNOWN_FRAMES
    if known and file.frames * file.channels > MOST_SAMPLES:
        raise too_long
    size = file.frames + 1 if known else _BLOCK_FRAMES
    blocks = [file.read(size, "float32", always_2d=True)]
    while len(blocks[-1]) == size:
        if len(blocks) * size * file.channels > MOST_SAMPLES:
            raise too_long
        blocks.append(file.read(size, "float32", always_2d=True))
    samples = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    if _is_cut_off(file, len(samples), start):
        raise PinnaError(f"{name} is cut off after {len(samples) / file.samplerate:.3g} s; copy or make it again")
    return samples.T


def read_sound(place: str | Path | IO[bytes]) -> Sound:
    """Mono or binaural, in any format that libsndfile reads."""
    name = str(place) if isinstance(place, str | Path) else "the input"
    with open(place, "rb") if isinstance(place, str | Path) else io.BytesIO(place.read()) as handle:
        if not (start := handle.read(4096)):
            raise PinnaError(f"{name} is empty; the command that should have written it failed or never ran")
        handle.seek(0)
        try:
            with _Unsought(handle) as file:
                if file.channels > 2:
                    raise PinnaError(f"{name} has {file.channels} channels; give mono or binaural sound")
                if not RATES[0] <= file.samplerate <= RATES[1]:
                    raise PinnaError(
                        f"{name} has a rate of {file.samplerate} Hz; give one from {RATES[0]:,} to {RATES[1]:,}"
                    )
                sound = Sound(_samples(file, name, start), file.samplerate, name)
                # libsndfile stops at the length that it estimates for an MP3, or that an RF64 from a pipe states.
                unread = -handle.tell() + handle.seek(0, io.SEEK_END)
                if (file.format == "MP3" or not sound.samples.size) and unread > _TAG_BYTES:
                    raise PinnaError(f"{name} does not state its length, and cannot be read whole; give WAV or FLAC")
        except soundfile.SoundFileError:
            raise PinnaError(
                f"{name} is cut off, or not a sound file that can be read; save it as WAV or FLAC"
            ) from None
    if not all(np.abs(channel).max(initial=0) < 1e6 for channel in sound.samples):
        raise PinnaError(f"{name} holds NaN or huge samples; export it again")
    return sound


def encode(sound: Sound, form: str = "wav") -> bytes:
    """With 24 bits a sample."""
    soundfile.write(buffer := io.BytesIO(), sound.samples.T, sound.rate, "PCM_24", format=form)
    return buffer.getvalue()


def write_sound(path: str | Path, sound: Sound) -> None:
    """As WAV or FLAC, by the name."""
    if np.abs(sound.samples).max(initial=0) > 1:
        raise PinnaError(f"{sound.name} would clip; lower its gain")
    with new_file(Path(path)) as part:
        part.write_bytes(encode(sound, writable_format(Path(path))))


def writable_format(path: Path) -> str:
    if format_of(path) not in WRITABLE:
        raise PinnaError(f"cannot write a sound as {path.name}; end the name in one of {', '.join(WRITABLE)}")
    return format_of(path)


def _natural(path: Path) -> list[str | float]:
    return [float(part) if n % 2 else part for n, part in enumerate(_NUMBER.split(path.name.casefold()))]


def _visible(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "__"))), key=_natural)


def sound_files(path: Path) -> list[Path]:
    """A file itself, or those of a folder in the order that people give them: 2 before 10."""
    if not path.is_dir():
        path.stat()
        return [path]
    if not (found := [file for file in _visible(path) if format_of(file) in FORMATS and file.is_file()]):
        raise PinnaError(f"{path} holds no sound file; give one of {', '.join(FORMATS)}")
    return found


def _varying(paths: list[Path], names: list[str]) -> list[float]:
    """The first number in which the names differ."""
    for column in zip(*(map(float, _NUMBER.findall(name)) for name in names)):
        if len(set(column)) > 1:
            return list(column)
    raise PinnaError(f"the names in {paths[0].parent} do not give the settings; name a subfolder by each one's value")


def recordings(folder: Path) -> dict[float, list[Path]]:
    """The files of each setting, ascending: the first number in which subfolders' or files' names differ."""
    parts = [path for path in _visible(folder) if path.is_dir()]
    names, found = [path.name for path in parts], defaultdict[float, list[Path]](list)
    if not parts:
        names = [path.stem for path in sound_files(folder)]
        parts = sound_files(folder)
    for setting, part in zip(_varying(parts, names), parts):
        found[setting] += sound_files(part)
    if len(found) < 4:
        raise PinnaError(f"{folder} has {len(found)} settings; give an anchor and at least three more")
    return dict(sorted(found.items()))


def read_ranks(path: Path, settings: list[float]) -> dict[float, float]:
    """The mean `rank` of each `setting`, from a row for each response. Settings are values, or numbers from 0."""
    sheet, responses = delimited.Sheet.read(path), defaultdict(list)
    lines, cells = sheet.columns()
    for name in {"setting", "rank"} - cells.keys():
        raise PinnaError(f"{path} has no column {name}; give the header setting,rank")
    for line, setting, rank in zip(lines, cells["setting"], cells["rank"]):
        if not np.isfinite(value := sheet.number(rank, line, "rank")):
            raise PinnaError(f"the rank in line {line} of {path} is {rank}; give a number")
        responses[sheet.number(setting, line, "setting")].append(value)
    if not (known := np.isclose(np.c_[list(responses)], settings).any(1)).all():
        if not responses.keys() <= set(range(len(settings))):
            stray, span = list(responses)[known.argmin()], f"{settings[0]:g} to {settings[-1]:g}"
            raise PinnaError(f"{path} ranks the setting {stray:g}, which is none of the {len(settings)} from {span}")
        responses = defaultdict(list, {settings[int(number)]: ranks for number, ranks in responses.items()})
    if sum(not np.isclose(setting, settings[0]) for setting in responses) < 3:
        raise PinnaError(f"{path} ranks fewer than three settings beside the anchor; add more")
    return {setting: float(np.mean(ranks)) for setting, ranks in responses.items()}
