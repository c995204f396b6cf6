"""What `hrtf` keeps in a surface file, and what it takes from one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pinna
from pinna.files import store
from pinna.solver import resuming, simulation
from pinna.solver.responses import responses
from pinna.solver.solution import Solution

HEAD = Path(__file__).parents[2] / "stored/head.h5"
LOW = pinna.Settings(taps=128, highest=5000, fineness=0.5)
TWO = pinna.Settings(frequencies=(200, 400), keep_mesh=True)


@pytest.fixture
def surface(tmp_path):
    return tmp_path / "me.surface.h5"


def solve(settings=TWO, **options):
    return pinna.hrtf(pinna.load(HEAD), settings, positions="horizontal", **options)


def solves_in(surface):
    return Solution.of(pinna.load(surface)).progress[0]


def stop_after(solves):
    def progress(report):
        if report.done == solves:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("round_number", [0, 1])
def test_a_stopped_solve_resumes_to_the_same_result(surface, round_number, monkeypatch):
    monkeypatch.setattr(simulation, "cores", lambda: 1)
    whole = solve(LOW, surface=surface).values
    left, right = pinna.load(surface).bands
    total, stopped_at = len(left.rounds) + len(right.rounds), np.count_nonzero(left.rounds < round_number) + 1
    assert left.rounds[stopped_at - 1] == round_number

    with pytest.raises(KeyboardInterrupt):
        solve(LOW, surface=surface, force=True, progress=stop_after(stopped_at))
    monkeypatch.undo()  # the rest is on all cores
    stopped = pinna.load(surface)
    with pytest.raises(pinna.PinnaError, match="unfinished"):
        responses(Solution.of(stopped))

    reports = []
    with pytest.warns(pinna.PinnaWarning, match=f"found {stopped_at} of about"):
        resumed = solve(LOW, surface=str(surface), progress=reports.append)
    assert [(report.stage, report.done - stopped_at) for report in reports[:2]] == [("starting", 0), ("solving", 1)]
    assert (reports[-1].done, reports[-1].total, reports[-1].fraction) == (total, total, pytest.approx(1))
    assert solves_in(surface) == total
    assert np.array_equal(resumed.values, whole)
    assert np.array_equal(pinna.hrtf(stopped, positions="horizontal").values, whole)


def test_threads_that_are_stopped_keep_at_least_what_was_reported(surface):
    with pytest.raises(KeyboardInterrupt):
        solve(LOW, surface=surface, progress=stop_after(2))
    assert solves_in(surface) >= 2
    assert np.array_equal(solve(LOW, surface=surface).values, solve(LOW).values)


@pytest.mark.parametrize(("seconds", "interrupted_save", "kept"), [(-1, 2, 2), (1000, 1, 4)])
def test_an_interrupt_during_a_save_loses_no_solve(surface, monkeypatch, seconds, interrupted_save, kept):
    write, saves = store.write, []

    def interrupted(path, record):
        saves.append(path)
        if len(saves) == interrupted_save:
            raise KeyboardInterrupt
        return write(path, record)

    monkeypatch.setattr(resuming, "SAVE_SECONDS", seconds)
    monkeypatch.setattr(store, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        solve(surface=surface)
    assert solves_in(surface) == kept


def test_a_surface_file_gives_other_sources_with_no_new_solve(surface):
    first, reports = solve(surface=surface, radius=0.5), []
    grid = pinna.read_grid("horizontal")
    again = pinna.hrtf(pinna.load(surface), ear="right", positions=grid, radius=0.5, progress=reports.append)
    assert not reports and (again.positions[:, 2] == 0.5).all()
    assert np.array_equal(again.values, first.values[:, 1:])
    with pytest.raises(pinna.PinnaError, match="single frequencies"):
        pinna.hrtf(pinna.load(surface), pinna.Settings(rate=96000))


def test_another_rate_needs_no_new_solve(surface):
    solve(LOW, surface=surface)
    other, reports = replace(LOW, rate=96000, taps=300), []
    from_head = solve(other, surface=surface, progress=reports.append)
    from_file = pinna.hrtf(pinna.load(surface), pinna.Settings(96000, 300), positions="horizontal")
    assert not reports and from_head.rate == 96000 and np.array_equal(from_head.values, from_file.values)
    assert np.array_equal(from_file.values, solve(other).values)
    with pytest.raises(pinna.PinnaError, match="its own settings"):
        pinna.hrtf(pinna.load(surface), pinna.Settings(speed=340))


def test_another_solves_file_is_replaced_only_by_force(surface):
    other = replace(TWO, frequencies=(300,))
    with pytest.raises(pinna.PinnaError, match="`surface`"):
        solve(resume=True)
    with pytest.raises(pinna.PinnaError, match="to resume"):
        solve(surface=surface, resume=True)
    solve(surface=surface)
    for options in ({}, {"force": True, "resume": True}):
        with pytest.raises(pinna.PinnaError, match="other options"):
            solve(other, surface=surface, **options)
    solve(other, surface=surface, force=True)
    assert solves_in(surface) == 2


def test_a_finished_solution_of_another_solver_is_used_and_announced(surface):
    solve(surface=surface)
    with pytest.warns(pinna.PinnaWarning, match="used it as it is"):
        found = pinna.hrtf(replace(pinna.load(surface), solver="pinna 9"), positions="median")
    assert found.origin.endswith("pinna 9")
