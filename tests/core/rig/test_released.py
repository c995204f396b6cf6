import igl
import numpy as np
import pytest

import pinna
from pinna.data.parameters import CURVES, KEYS
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.rig.template import NEWEST_RIG, TEMPLATES


def test_every_stored_rig_has_the_digest_that_it_is_named_by():
    digests = [path.stem for path in TEMPLATES.iterdir()]
    assert {"2aa878484aee4586", NEWEST_RIG} <= set(digests)  # the first is that of 0.2.0
    for digest in digests:
        assert pinna.template(digest).digest == digest


def test_a_rig_that_was_never_released_is_refused():
    with pytest.raises(pinna.PinnaError, match="upgrade pinna"):
        pinna.template("0123456789abcdef")


@pytest.mark.slow
def test_stored_rig_is_what_the_source_builds(rig):
    """Remeshing may differ between machines. So each stored vertex is compared with the nearest place on the build."""
    from pinna.anatomy.assemble import build_template

    built = build_template()
    skin = Mesh(built.rest.astype(float), built.faces)
    feet = nearest_on(skin, rig.rest)
    corners = skin.faces[feet.faces]
    barycentric = igl.barycentric_coordinates(feet.points, *skin.vertices[corners.T])

    def at_stored_vertices(values):
        return np.einsum("vc,vc...->v...", barycentric, values[corners])

    same_mesh = np.array_equal(built.faces, rig.faces)
    assert pinna.distance(skin, Mesh(rig.rest, rig.faces), True)["rms"] < 0.05
    np.testing.assert_allclose(built.ends, rig.ends)
    np.testing.assert_allclose(built.tangents, rig.tangents)

    # One round less of remeshing moves weights by up to 0.14, keys by 2 % and the spread of a parameter by 10 %.
    for name, weights, stored in zip(CURVES, built.weights.T, rig.weights.T):
        assert np.abs(at_stored_vertices(weights) - stored).max() < (0.001 if same_mesh else 0.25), name
    for name, offsets, stored in zip(KEYS, built.keys, rig.keys):
        relative_error = np.abs(at_stored_vertices(offsets) - stored).max() / np.abs(stored).max()
        assert relative_error < (0.001 if same_mesh else 0.05), name

    assert list(built.region_names) == list(rig.region_names)
    assert list(built.landmark_names) == list(rig.landmark_names)
    nearest_vertices = corners[np.arange(len(corners)), barycentric.argmax(1)]
    assert np.mean(built.regions[nearest_vertices] == rig.regions) > (0.999 if same_mesh else 0.98)
    np.testing.assert_allclose(built.rest[built.landmarks], rig.rest[rig.landmarks], atol=0.001 if same_mesh else 1)
    spreads = [np.linalg.norm(each.modes, axis=0) for each in (built, rig)]
    np.testing.assert_allclose(*spreads, rtol=0.001 if same_mesh else 0.3)
