"""Puts surface, curves, weights, shape keys, regions and landmarks together."""

from dataclasses import replace

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from pinna.anatomy import controls
from pinna.anatomy.solid import build_solid, spline
from pinna.anatomy.surface import build_surface, on_scalp
from pinna.anatomy.tissue import Tissue
from pinna.anatomy.variation import build_modes
from pinna.data.parameters import CURVES, KEYS
from pinna.rig.bones import Skeleton
from pinna.rig.template import Template


def _arcs() -> tuple[np.ndarray, np.ndarray]:
    """Ends and unit tangents (9, 2, 3). A circle through 0, a and b leaves 0 along a / |a|² − b / |b|²."""
    points = np.array([controls.CURVES[name] for name in CURVES], float)
    ends = points[:, ::2]
    middle, far = points[:, 1:2] - ends, ends[:, ::-1] - ends
    tangents = middle / np.sum(middle**2, -1, keepdims=True) - far / np.sum(far**2, -1, keepdims=True)
    return ends, tangents / np.linalg.norm(tangents, axis=-1, keepdims=True) * [[1], [-1]]


def _key(name: str, tissue: Tissue, vertices: np.ndarray) -> np.ndarray:
    displacement, width, stroke = controls.KEYS[name]
    widening = controls.CANAL_WIDENING * vertices * [1, 0, 1]
    return tissue.falloff(spline(stroke, 60), width)[:, None] * (widening if displacement is None else displacement)


def _regions(vertices: np.ndarray, faces: np.ndarray, scalp: np.ndarray) -> np.ndarray:
    a, b = igl.edges(faces).T
    skin = sparse.csr_matrix((np.linalg.norm(vertices[a] - vertices[b], axis=1), (a, b)), [len(vertices)] * 2)
    seeds = [np.unique(cKDTree(vertices).query(spline(stroke, 200))[1]) for stroke in controls.REGIONS.values()]
    labels = np.argmin([dijkstra(skin, False, seed, min_only=True) for seed in seeds], 0)
    return np.where(scalp, len(seeds), labels).astype(np.uint8)


def build_template() -> Template:
    solid = build_solid()
    vertices, faces = build_surface(solid)
    tissue = Tissue(solid, vertices, faces)
    ends, tangents = _arcs()
    curves = np.array([spline(joints, 100) for joints in Skeleton(ends, tangents).points])
    rig = Template(
        rest=vertices.astype(np.float32),
        faces=faces.astype(np.int32),
        ends=ends,
        tangents=tangents,
        weights=tissue.weights(curves).astype(np.float32),
        keys=np.array([_key(name, tissue, vertices) for name in KEYS], np.float32),
        regions=_regions(vertices, faces, on_scalp(solid, vertices)),
        region_names=np.array([*controls.REGIONS, "scalp"]),
        landmarks=cKDTree(vertices).query(list(controls.LANDMARKS.values()))[1].astype(np.int32),
        landmark_names=np.array(list(controls.LANDMARKS)),
        modes=np.empty(0),
    )
    return replace(rig, modes=build_modes(rig))
