from dataclasses import replace

import h5py
import numpy as np
import pytest
import sofar

import pinna
from pinna.data.directions import interaural, named_grid
from pinna.files.grids import read_grid
from pinna.judging.directional import DirectionalLevels, direction_weights


@pytest.fixture(scope="module")
def made():
    """Echoes whose delay follows the polar angle, as a pinna's do."""
    positions = named_grid("sphere")
    lateral, polar = interaural(positions)
    frequencies = np.fft.rfftfreq(256)
    ears = [np.exp(-2j * np.pi * np.outer(50 + sign * np.round(lateral / 6), frequencies)) for sign in (-1, 1)]
    echo = 1 + 0.9 * np.exp(-2j * np.pi * np.outer(2 + (polar + 90) / 30, frequencies))
    values = np.fft.irfft(np.stack(ears, 1) * echo[:, None])
    return pinna.Hrtf(positions, ("left", "right"), np.array([[0, 70, 0], [0, -70, 0.0]]), values, 48000)


def test_known_differences(made):
    same, *bands = pinna.hrtf_distance(made, made)
    assert [same[key] for key in ("itd", "ild", "lsd")] == [0, 0, 0] and len(bands) == 6
    values = np.stack([2 * made.values[:, 0], np.roll(made.values[:, 1], 3, 1)], 1)
    row = pinna.hrtf_distance(replace(made, values=values), made)[0]
    assert [row[key] for key in ("itd", "ild", "lsd")] == pytest.approx([62.5, 6.0206, 3.0103], rel=1e-3)


def test_the_lsd_is_an_rms_over_the_bins_of_each_band_and_side(made):
    """The left ear gains 6 dB in the 21 bins from 4 to 8 kHz, of the 106 up to 20 kHz."""
    spectra = np.fft.rfft(made.values)
    spectra[:, 0, (made.bins > 4000) & (made.bins <= 8000)] *= 10 ** (6 / 20)
    changed = replace(made, values=np.fft.irfft(spectra))
    lsd = {row["band"]: row["lsd"] for row in pinna.hrtf_distance(changed, made)}
    assert lsd.pop("all") == pytest.approx(6 * np.sqrt(21 / 106) / 2)
    assert lsd.pop("4000-8000 Hz") == pytest.approx(3) and max(lsd.values()) < 1e-9
    rows = pinna.hrtf_distance(changed, made, each=True)
    own_side = {row["id"]: row["lsd_own_side"] for row in rows if row["band"] == "4000-8000 Hz"}
    assert [own_side[direction] for direction in ("90 0", "0 0", "270 0")] == pytest.approx([6, 3, 0], abs=1e-9)


def test_other_grids_and_rates_are_matched_and_explained(made):
    notes, other = [], made.take(np.arange(0, 2034, 2)).resampled(44100)
    row = pinna.hrtf_distance(other, made, 16000, note=notes.append)[0]
    assert row["lsd"] < 0.05 and row["itd"] < 1
    assert "1,017 of the 1,017 directions" in notes[0] and any("44100" in note for note in notes)
    with pytest.raises(pinna.PinnaError, match="no direction"):
        pinna.hrtf_distance(made.take(np.array([0])), made.take(np.array([-1])))


def test_localisation_fails_through_ears_that_swap_front_and_back(made):
    own = pinna.hrtf_distance(made, made, uncertainty=0.5)[0]
    assert own["polar_error"] == own["own_polar_error"] and 15 < own["polar_error"] < 30 and own["quadrant_errors"] < 5
    turned = replace(made, positions=np.c_[(180 - made.positions[:, 0]) % 360, made.positions[:, 1:]])
    assert pinna.hrtf_distance(turned, made, uncertainty=0.5)[0]["quadrant_errors"] > 50


def test_a_listener_with_no_spectral_cues_guesses(made):
    """All templates are alike, so responses spread evenly over −30° to 210°, and are then scattered by 17°."""
    flat = replace(made, values=np.broadcast_to(np.eye(1, 256), made.values.shape))
    random = np.random.default_rng(0)
    targets, guesses = random.choice(np.arange(-30, 211, 5), (2, 400_000))
    scatter = 5 * np.round(np.degrees(random.vonmises(0, np.radians(17) ** -2, len(guesses))) / 5)
    errors = np.abs((guesses + scatter - targets + 180) % 360 - 180)
    local = errors < 90
    polar = np.mean([np.sqrt(np.mean(errors[local & (targets == target)] ** 2)) for target in np.unique(targets)])
    row = pinna.hrtf_distance(flat, flat)[0]
    assert [row["polar_error"], row["quadrant_errors"]] == pytest.approx([polar, 100 * (1 - local.mean())], abs=0.3)


@pytest.mark.parametrize("sides", [("left", "right"), ("right",)])
@pytest.mark.parametrize("spectra", [False, True])
def test_sofa_files_verify_and_come_back(made, tmp_path, sides, spectra):
    hrtf, frequencies = made.take(np.arange(0, 2034, 100)).of_sides(sides), np.array([500.0, 9000])
    hrtf = replace(hrtf, values=hrtf.spectra(frequencies), rate=0, frequencies=frequencies) if spectra else hrtf
    pinna.write_sofa(path := tmp_path / "é x.sofa", hrtf)
    assert sofar.read_sofa(str(path)).GLOBAL_SOFAConventions.startswith("SimpleFreeField") == (len(sides) == 2)
    back = pinna.read_sofa(path)
    assert back.sides == sides and np.array_equal(back.values, hrtf.values)
    assert back.positions[1:] == pytest.approx(hrtf.positions[1:]) == read_grid(path)[1:]


def test_stored_delays_and_a_turned_listener_are_applied(made, tmp_path):
    pinna.write_sofa(path := tmp_path / "a.sofa", hrtf := made.take(np.array([1000])))
    with h5py.File(path, "r+") as file:
        file["Data.Delay"][0], file["ListenerView"][0] = (0, 6), (0, 1, 0)
    back = pinna.read_sofa(path)
    assert back.itd() - hrtf.itd() == pytest.approx(125)
    assert back.positions[0, 0] == pytest.approx((hrtf.positions[0, 0] - 90) % 360)


def test_other_peoples_files(data):
    kemar, pulse = (pinna.read_sofa(data / f"formats/{name}.sofa") for name in ("mit_kemar", "pulse"))
    left = np.abs(kemar.positions[:, :2] - [90, 0]).sum(1).argmin()
    assert kemar.values.shape == (710, 2, 512) and 600 < kemar.itd()[left] < 800
    assert pinna.hrtf_distance(kemar, pulse)[0]["lsd"] > 5
    own = pinna.hrtf_distance(kemar, kemar)[0]
    assert [own["own_polar_error"], own["own_quadrant_errors"]] == pytest.approx([31.1, 14.6], abs=0.05)


def test_the_dtf_ignores_a_filter_that_all_directions_share(made):
    """It gains 6 dB in the front half, which is 3 dB from the mean to either side."""
    filtered = made.values + 0.5 * np.roll(made.values, 1, axis=-1)
    assert pinna.hrtf_distance(replace(made, values=filtered), made)[0]["dtf"] < 0.1
    is_ahead = np.cos(np.radians(made.positions[:, 0] + 0.01)) > 0
    louder = replace(made, values=made.values * np.where(is_ahead, 10 ** (6 / 20), 1)[:, None, None])
    row = pinna.hrtf_distance(louder, made)[0]
    assert [row[key] for key in ("dtf", "dtf_low", "dtf_high")] == pytest.approx([3, 3, 3], abs=0.01)
    assert {"dtf", "dtf_low", "dtf_high"} & set(pinna.hrtf_distance(louder, made, 8000)[0]) == {"dtf_low"}
    assert "dtf" not in pinna.hrtf_distance(made.take(np.array([1000])), made)[0]


def test_the_dtfs_slope_is_that_of_its_differences(made):
    few = made.take(np.arange(0, 2034, 50))
    weights = direction_weights(few)
    random = np.random.default_rng(0)
    slope, step = random.normal(size=(len(weights), 2, 24)), 1e-6 * random.normal(size=few.values.shape)
    up, down = (DirectionalLevels(replace(few, values=few.values + each), weights).levels for each in (step, -step))
    by_response = DirectionalLevels(few, weights).pulled_back(slope)
    assert np.sum(by_response * step) == pytest.approx(np.sum(slope * (up - down)) / 2, rel=1e-4)


def test_the_dtf_of_two_people_is_the_scoring_tools(data, monkeypatch):
    monkeypatch.syspath_prepend(data / "tools")
    from score_hrtf import read, score

    paths = [data / f"people/hutubs/pp{number}.sofa" for number in (2, 5)]
    row = pinna.hrtf_distance(*map(pinna.read_sofa, paths))[0]
    expected = score(*map(read, paths))
    assert [row[key] for key in ("dtf", "dtf_low", "dtf_high")] == pytest.approx(list(expected.values()), rel=1e-4)
