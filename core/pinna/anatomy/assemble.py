"""Puts surface, curves, weights, shape keys, regions and landmarks together."""

from dataclasses import replace

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from pinna.anatomy import controls
from pinna.anatomy.solid import build_solid
from pinna.anatomy.splines import spline
from pinna.anatomy.surface import build_surface, on_scalp
from pinna.anatomy.tissue import Tissue
from pinna.anatomy.variation import build_modes
from pinna.data.parameters import CURVES, KEYS
from pinna.geometry.mesh import Mesh
from pinna.rig.bones import Skeleton
from pinna.rig.template import Template

# Enough for the samples to lie closer than the voxels or the vertices that they choose.
_CURVE_SAMPLES = 100
_KEY_SAMPLES = 60
_REGION_SAMPLES = 200


def _arcs() -> tuple[np.ndarray, np.ndarray]:
    """The curves' ends and unit tangents (9, 2, 3). A circle through 0, a and b leaves 0 along a / |a|² − b / |b|²."""
    start, middle, end = np.array([controls.CURVES[name] for name in CURVES], float).swapaxes(0, 1)
    ends = np.stack([start, end], 1)
    a = middle[:, None] - ends
    b = ends[:, ::-1] - ends
    tangents = a / np.sum(a**2, -1, keepdims=True) - b / np.sum(b**2, -1, keepdims=True)
    tangents /= np.linalg.norm(tangents, axis=-1, keepdims=True)
    tangents[:, 1] *= -1  # at its end, a curve arrives
    return ends, tangents


def _shape_key(name: str, tissue: Tissue, vertices: np.ndarray) -> np.ndarray:
    """Its offsets (v, 3) in mm."""
    displacement, width, stroke = controls.KEYS[name]
    falloff = tissue.falloff(spline(stroke, _KEY_SAMPLES), width)[:, None]
    if displacement is None:
        return falloff * (controls.CANAL_WIDENING * vertices * [1, 0, 1])
    return falloff * displacement


def _regions(skin: Mesh, is_scalp: np.ndarray) -> np.ndarray:
    """(v,): the index of the stroke that is nearest along the mesh's edges. The scalp comes after all strokes."""
    a, b = igl.edges(skin.faces).T
    lengths = np.linalg.norm(skin.vertices[a] - skin.vertices[b], axis=1)
    graph = sparse.csr_matrix((lengths, (a, b)), shape=(len(skin.vertices), len(skin.vertices)))
    tree = cKDTree(skin.vertices)
    distances = []
    for stroke in controls.REGIONS.values():
        _, sources = tree.query(spline(stroke, _REGION_SAMPLES))
        distances.append(dijkstra(graph, directed=False, indices=np.unique(sources), min_only=True))
    return np.where(is_scalp, len(controls.REGIONS), np.argmin(distances, 0))


def build_template() -> Template:
    """The rig that `outlines` and `controls` describe."""
    solid = build_solid()
    skin = build_surface(solid)
    tissue = Tissue(solid, skin)
    ends, tangents = _arcs()
    curves = np.array([spline(joints, _CURVE_SAMPLES) for joints in Skeleton(ends, tangents).points])
    _, landmarks = cKDTree(skin.vertices).query(list(controls.LANDMARKS.values()))
    rig = Template(
        rest=skin.vertices.astype(np.float32),
        faces=skin.faces.astype(np.int32),
        ends=ends,
        tangents=tangents,
        weights=tissue.weights(curves).astype(np.float32),
        keys=np.array([_shape_key(name, tissue, skin.vertices) for name in KEYS], np.float32),
        regions=_regions(skin, on_scalp(solid, skin.vertices)).astype(np.uint8),
        region_names=np.array([*controls.REGIONS, "scalp"]),
        landmarks=landmarks.astype(np.int32),
        landmark_names=np.array(list(controls.LANDMARKS)),
        modes=np.empty(0),  # they follow from all the rest
    )
    return replace(rig, modes=build_modes(rig))
