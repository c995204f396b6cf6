import numpy as np
import pytest
from scipy.ndimage import maximum_filter, minimum_filter

import pinna
from pinna.data.joining import join

pytestmark = pytest.mark.usefixtures("blend")


def pictures(engine, cameras):
    views = join(list(pinna.render(pinna.sample(2, vary=["all"]), cameras, engine=engine)))
    return np.asarray(views.image).astype(int), np.nan_to_num(pinna.millimetres(np.asarray(views.depth)), nan=999)


@pytest.mark.parametrize("samples", [1, 4])
def test_agrees_with_the_fast_engine(samples):
    cameras = pinna.Cameras.standard(9)
    image, depth = pictures(None, cameras)
    traced, traced_depth = pictures(pinna.Cycles(samples=samples), cameras)
    smooth = maximum_filter(depth, (1, 1, 3, 3)) - minimum_filter(depth, (1, 1, 3, 3)) < 5
    assert np.abs(depth - traced_depth)[smooth].max() < 0.02
    assert np.abs(image - traced)[image > 0].mean() < 2


def test_the_area_light_shines_from_above():
    image, depth = pictures(pinna.Cycles("area", samples=4), pinna.Cameras.standard(9, 48))
    above, below = (image[:, view][depth[:, view] < 999].mean() for view in (3, 5))
    assert above > below > 0 and not image[depth == 999].any()
