import json
from importlib.util import find_spec

import pytest
import soundfile

import pinna
from pinna.data.sound import resampled


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def record(path, control, seed=0, rate=48000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, resampled(pinna.texture("applause", {"clappers": control}, seed).samples[0], 48000, rate), rate
    )


@pytest.mark.skipif(find_spec("transformers") is None, reason="the extra `fad` is not installed")
def test_all_six_on_files_and_folders(shell):
    for name, control, rate in (
        ("a/1.wav", 0, 48000),
        ("b/1.flac", 0, 44100),
        ("a/2.wav", 0.1, 48000),
        ("b/2.ogg", 1, 22050),
    ):
        record(shell.folder / name, control, rate=rate)
    # A copy is analysed anew, while a file against itself is not.
    (same,) = rows(shell("cp -r a copy; pinna sound-distance a copy --embedder openai/whisper-tiny --json"))
    assert [same[key] for key in ("l2", "fad", "cpm", "gm", "gmcos", "agm")] == pytest.approx([0] * 6, abs=1e-9)
    near, far = rows(shell("pinna sound-distance a b --metric fad --metric agm --each --json"))
    assert near["embedder"] == "openai/whisper-tiny" and all(20 * near[key] < far[key] for key in ("fad", "agm"))


def test_recordings_with_listeners_ranks(shell):
    for folder, control in (("1 clapper", 0), ("4 clappers", 0.2), ("10 clappers", 0.65), ("15 clappers", 1)):
        for take in range(2):
            record(shell.folder / "takes" / folder / f"{take}.wav", control, take)
    (shell.folder / "ranks.csv").write_text("listener,setting,rank\na,4,1\na,10,2\na,15,3\nb,4,1\nb,10,3\nb,15,3\n")
    found, *curve = rows(shell("pinna sensitivity takes --ranks ranks.csv --metric l2 --json --plot curves.png"))
    assert found["pearson"] > 0.9 and found["against"] == "listeners' ranks"
    assert [row["setting"] for row in curve] == [4, 10, 15] and (shell.folder / "curves.png").exists()
    (shell.folder / "ranks.csv").write_text("setting,rank\n7,1\n")
    shell.refuses("pinna sensitivity takes --ranks ranks.csv", "setting 7")


def test_an_ear_parameter_shows_above_the_floor(shell):
    line = "pinna sensitivity pose.scale.z --settings 4 --highest 1200 --metric l2 --instances 1 --keep hrtfs --json"
    found = rows(first := shell(line))
    floor, *swept = (row for row in found if "answer" in row)
    assert floor["hausdorff"] == 0 and 0 < floor["lsd"] < swept[-1]["lsd"] and floor["l2"] < swept[-1]["l2"]
    assert all(row["pearson"] > 0.8 for row in found if row.get("metric") in ("hausdorff", "lsd", "l2"))
    again = shell.run(line)
    assert again.stdout == first and "solving" not in again.stderr


def test_what_is_no_sound(shell):
    (shell.folder / "a.wav").write_text("hello")
    shell.refuses("pinna sound-distance a.wav a.wav", "not a sound file")
    shell.refuses("pinna sound-distance a.wav b.wav", "b.wav", "No such file")
    shell.refuses("pinna texture wind --set speed=1 -o w.wav", "no control", "strength")
    shell.refuses("pinna sensitivity rain", "no texture")
