import hashlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import pinna
from pinna.data.parameters import DEFAULT, GROUPS, HIGH, LOW, PARAMETERS
from pinna.rig.sampling import TRAINING, Distribution
from pinna.rig.template import RIG_OF_0_2


def test_default_is_the_studys_task(draw):
    ears = draw(3000)
    varies = np.ptp(ears, axis=0) > 0
    assert varies.sum() == 54 and np.abs(ears[:, varies]).max() <= 1
    assert ears[:, varies].std() == pytest.approx(3**-0.5, rel=0.01)
    assert np.abs(np.corrcoef(ears[:, varies].T) - np.eye(54)).max() < 0.1


@pytest.mark.parametrize("group", [*GROUPS, "all"])
def test_groups_vary_alone_and_within_limits(draw, group):
    ears = draw(50, vary=[group], spread=30)
    assert list(np.ptp(ears, axis=0) > 0) == [group in (p.group, "all") for p in PARAMETERS]
    assert ((ears >= LOW) & (ears <= HIGH)).all()


def test_spread_zero_is_the_template(draw):
    assert (draw(2, vary=["all"], spread=0) == DEFAULT).all()


def test_an_ear_follows_from_seed_and_index_alone(draw):
    np.testing.assert_array_equal(draw(2100, seed=3)[1500], Distribution().draw(3, 1500, 1501)[0])
    assert not np.array_equal(Distribution().draw(3, 0, 1), Distribution().draw(3, 0, 1, TRAINING))


def test_ids_tell_seeds_and_ranges_apart():
    cases = [(Distribution(), 0), (Distribution(), 1), (Distribution(spread=2), 0), (Distribution(["all"]), 0)]
    assert len({ear for distribution, seed in cases for ear in distribution.ids(seed, 0, 5)}) == 20


@pytest.mark.parametrize(("group", "digest"), [("location", "c03c630ca30a7f2a"), ("all", "baebd65f778863f5")])
def test_a_seed_gives_the_bits_that_it_gave_in_0_2(draw, group, digest):
    ears = draw(20, seed=7, vary=[group], rig=pinna.template(RIG_OF_0_2))
    assert hashlib.sha256(ears.astype("<f8").tobytes()).hexdigest()[:16] == digest


def test_an_unknown_group_is_refused_with_the_choices():
    with pytest.raises(pinna.PinnaError, match=r"no parameter group 'size'; choose from location, .*, all"):
        Distribution(["shape", "size"])


def test_the_parameter_table_lists_what_a_rig_has():
    table = pinna.parameter_table()
    assert tuple(table.columns["name"]) == pinna.NAMES
    np.testing.assert_array_equal([table.columns[name] for name in ("default", "low", "high")], [DEFAULT, LOW, HIGH])
    without_keys = SimpleNamespace(lacks=table.columns["group"] == "shape")
    assert tuple(pinna.parameter_table(without_keys).columns["name"]) == pinna.NAMES[:-18]


def test_digest_covers_weights_and_keys(rig):
    assert len({rig.digest, replace(rig, weights=rig.weights / 2).digest, replace(rig, keys=-rig.keys).digest}) == 3
