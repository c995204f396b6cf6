import ctypes
import ctypes.util
from dataclasses import replace

import h5py
import numpy as np
import pytest
import sofar

import pinna
from pinna.data.directions import named_grid, unit_vectors
from pinna.data.hrtf import fade

EARS = np.array([[0, 70, 0], [0, -70, 0.0]])
LIBMYSOFA = ctypes.util.find_library("mysofa")


@pytest.fixture(scope="module")
def hrtf():
    """Each ear hears its own side louder and earlier."""
    positions = named_grid("sphere")[::20]
    own_side = np.outer(unit_vectors(positions)[:, 1], [1, -1])[..., None]
    values = np.fft.irfft(2**own_side * np.exp(-2j * np.pi * np.fft.rfftfreq(128) * (40 - 14 * own_side)))
    return pinna.Hrtf(positions, ("left", "right"), EARS, values, 48000)


def transfer_functions(hrtf, frequencies):
    frequencies = np.array(frequencies, float)
    return replace(hrtf, values=hrtf.spectra(frequencies), rate=0, frequencies=frequencies)


def libmysofa_takes(path):
    library, error = ctypes.CDLL(LIBMYSOFA), ctypes.c_int()
    library.mysofa_load.restype = ctypes.c_void_p
    loaded = ctypes.c_void_p(library.mysofa_load(bytes(path), ctypes.byref(error)))
    good = bool(loaded) and not error.value and library.mysofa_check(loaded) == 0
    library.mysofa_free(loaded)
    return good


@pytest.mark.skipif(not LIBMYSOFA, reason="libmysofa is not installed")
@pytest.mark.parametrize(
    "change",
    [
        {"name": "Müller 耳" * 40, "history": ("pinna fit é.ply",)},
        *({"history": ("x" * length, "last")} for length in (895, 1600, 5000, 200_000)),
        {"microphones": np.array([[25, 70, 0], [0, -70, -30.0]])},
        {"microphones": np.array([[0, 90, 0], [0, -60, 0.0]])},
        {"positions": np.ones((1, 3)), "values": np.ones((1, 2, 8))},
        {"positions": np.ones((9000, 3)), "values": np.ones((9000, 2, 256))},
    ],
)
def test_libmysofa_loads_what_we_write_and_nothing_is_lost(hrtf, tmp_path, change):
    pinna.write_sofa(path := tmp_path / "a.sofa", changed := replace(hrtf, solved_up_to=6000.0, **change))
    back = pinna.read_sofa(path)
    assert libmysofa_takes(path) and sofar.read_sofa(str(path), verbose=False).Data_IR.size == changed.values.size
    assert (back.history, back.solved_up_to) == (changed.history, 6000)
    assert back.microphones == pytest.approx(changed.microphones)


def test_the_left_ear_is_written_first(hrtf, tmp_path):
    pinna.write_sofa(path := tmp_path / "a.sofa", hrtf.of_sides(("right", "left")))
    with h5py.File(path) as file:
        assert np.array_equal(file["Data.IR"], hrtf.values) and file["ReceiverPosition"][0, 1, 0] > 0


@pytest.mark.parametrize("states_right", [False, True])
@pytest.mark.parametrize("holds_right", [False, True])
@pytest.mark.parametrize("cue", ["level", "delay"])
def test_the_data_say_which_ear_comes_first(hrtf, tmp_path, states_right, holds_right, cue):
    true = hrtf.values if cue == "level" else hrtf.values / np.linalg.norm(hrtf.values, axis=2, keepdims=True)
    true, notes = true * [[1], [5]], []  # a louder microphone is no cue
    pinna.write_sofa(path := tmp_path / "a.sofa", replace(hrtf, values=true[:, :: -1 if holds_right else 1]))
    with h5py.File(path, "r+") as file:
        file["ReceiverPosition"][:] = file["ReceiverPosition"][:][:: -1 if states_right else 1]
    back = pinna.read_sofa(path, notes.append)
    assert np.array_equal(back.values, true) and back.microphones == pytest.approx(EARS)
    assert bool(notes) == (states_right != holds_right)


def test_where_the_data_cannot_say_the_positions_do(hrtf, tmp_path):
    median = replace(hrtf.take(np.arange(40, 50)), positions=named_grid("median")[:10])
    pinna.write_sofa(path := tmp_path / "a.sofa", median)
    with h5py.File(path, "r+") as file:
        file["ReceiverPosition"][:] = file["ReceiverPosition"][:][::-1]
    assert np.array_equal(pinna.read_sofa(path).values, median.values[:, ::-1])


def test_a_lone_ear_with_no_position_is_known_by_its_data(hrtf, tmp_path):
    pinna.write_sofa(path := tmp_path / "a.sofa", replace(hrtf.of_sides(("right",)), microphones=np.zeros((1, 3))))
    assert pinna.read_sofa(path).sides == ("right",)


@pytest.mark.parametrize(("frequencies", "writer"), [((200, 1000, 9000), "other"), ((9000,), "Mesh2HRTF")])
def test_the_opposite_sign_of_phase_is_undone(hrtf, tmp_path, frequencies, writer):
    true = transfer_functions(hrtf, frequencies)
    pinna.write_sofa(path := tmp_path / "a.sofa", true)
    assert np.array_equal(pinna.read_sofa(path).values, true.values)
    with h5py.File(path, "r+") as file:
        file["Data.Imag"][:], file.attrs["ApplicationName"] = -true.values.imag, writer
    assert np.array_equal(pinna.read_sofa(path).values, true.values)


@pytest.mark.parametrize("directions", ["sources", "emitters", "harmonics"])
def test_free_field_hrir(hrtf, tmp_path, directions):
    sofa, count = sofar.Sofa("FreeFieldHRIR"), len(hrtf.positions)
    if directions == "sources":
        sofa.SourcePosition, sofa.Data_IR, sofa.Data_Delay = hrtf.positions, hrtf.values[..., None], np.zeros((1, 2, 1))
    else:
        kept = slice(count if directions == "emitters" else 4)
        sofa.EmitterPosition, sofa.Data_IR = hrtf.positions[kept, :, None], np.moveaxis(hrtf.values[kept], 0, 2)[None]
        sofa.EmitterPosition_Type = "spherical" if directions == "emitters" else "spherical harmonics"
        sofa.Data_Delay = np.zeros((1, 2, 1))
    sofar.write_sofa(str(path := tmp_path / "a.sofa"), sofa)
    if directions == "harmonics":
        with pytest.raises(pinna.PinnaError, match="spherical harmonics"):
            pinna.read_sofa(path)
    else:
        back = pinna.read_sofa(path)
        assert np.array_equal(back.values, hrtf.values)
        assert unit_vectors(back.positions) == pytest.approx(unit_vectors(hrtf.positions), abs=1e-9)


@pytest.mark.parametrize("stored", [True, False], ids=["with its band", "as pinna 0.2 wrote it"])
@pytest.mark.parametrize("last", [6, 60])
def test_nothing_is_scored_beyond_the_solved_band(hrtf, tmp_path, stored, last):
    spectra, highest = np.fft.rfft(hrtf.values), 375.0 * last
    spectra[..., last + 1 :] = spectra[..., last : last + 1] * fade(64 - last, 375)
    low = replace(hrtf, values=np.fft.irfft(spectra), solved_up_to=highest if stored else np.inf)
    pinna.write_sofa(path := tmp_path / "a.sofa", low)
    rows = pinna.hrtf_distance(back := pinna.read_sofa(path), hrtf)
    assert back.solved_up_to == highest and rows[-1]["band"].endswith(f"-{min(highest, 20000):g} Hz")
    assert max(row["lsd"] for row in rows) < 1e-6 and rows[0]["ild"] < 0.01 and rows[0]["itd"] < 5


@pytest.mark.slow
def test_a_changed_bit_changes_no_response(hrtf, tmp_path):
    pinna.write_sofa(path := tmp_path / "a.sofa", few := hrtf.take(np.arange(0, 100, 25)))
    data = path.read_bytes()
    random = np.random.default_rng(0)
    readable = 0
    for place in random.choice(np.flatnonzero(np.frombuffer(data, np.uint8)), 150):
        path.write_bytes(data[:place] + bytes([data[place] ^ 1 << random.integers(8)]) + data[place + 1 :])
        try:
            back = pinna.read_sofa(path)
        except pinna.PinnaError:
            continue
        assert np.array_equal(back.values, few.values) and back.positions[1:] == pytest.approx(few.positions[1:])
        readable += 1
    assert 0 < readable < 150


def test_measured_files_keep_their_ears(data):
    for name in ("formats/pulse", "formats/mit_kemar", "people/hutubs/pp2", "people/heads/P0039_mesh2hrtf"):
        with h5py.File(data / f"{name}.sofa") as file:
            found = pinna.read_sofa(data / f"{name}.sofa", note=pytest.fail)
            assert np.array_equal(found.values, file["Data.IR"]) and found.microphones[0, 1] > 0
