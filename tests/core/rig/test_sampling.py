from dataclasses import replace

import numpy as np
import pytest

from pinna.data.parameters import DEFAULT, GROUPS, HIGH, LOW, PARAMETERS
from pinna.rig.sampling import TRAINING, Distribution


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


def test_digest_covers_weights_and_keys(rig):
    assert len({rig.digest, replace(rig, weights=rig.weights / 2).digest, replace(rig, keys=-rig.keys).digest}) == 3
