"""A neck and shoulders for a head that has none, in mm in the head frame.

The torso is the superellipsoid ρ = 1, with

    ρ^n = (|x − x₀| / a)^n + (|y| / b)^m + (|z − z₀| / c)^n,

where above z₀ the height c falls with |y|, so that the shoulders slope. The neck is a cylinder.
Both join the head by a smooth minimum of signed distances.
"""

from dataclasses import dataclass

import igl
import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh, for_libigl
from pinna.geometry.resurfacing import grid_around, zero_level

LIMITS_MM = {"width": (280, 620), "drop": (100, 260)}
MID_SHOULDER = 0.3  # of the width, from the median plane: the drop is measured there
SLOPE = 0.42
CENTRE_X_MM = -25.0
HALF_DEPTH_MM = 90.0
SHOULDER_HEIGHT_MM = 130.0  # c at mid-shoulder
CHEST_HEIGHT_MM = 90.0  # and c below z₀
ROUND_POWER, SQUARE_POWER = 2.2, 6.0  # n and m

NECK_X_MM = -15.0
NECK_RADIUS_MM = 56.0
NECK_TOP_MM = -25.0
HEAD_FILLET_MM, SHOULDER_FILLET_MM = 8.0, 25.0

VOXEL_MM = 4.0
LEAST_DISTANCE_MM = 0.1  # keeps the surface off the grid's nodes, where faces would have no area
OWN_TORSO_MM = 260  # a scan that is wider than this under its jaw has shoulders
JAW_MM = -90


@dataclass(frozen=True)
class Shoulders:
    """In mm: the `width` across both upper arms, and the `drop` from the canals to the top of mid-shoulder."""

    width: float = 470.0
    drop: float = 160.0

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS_MM.items():
            if not low <= getattr(self, name) <= high:
                raise PinnaError(f"the shoulders' {name} is {getattr(self, name):g}; give {low} to {high} mm")

    @property
    def chest_level(self) -> float:
        """z₀, for which ρ is 1 at the top of mid-shoulder."""
        return -self.drop - SHOULDER_HEIGHT_MM * (1 - (2 * MID_SHOULDER) ** SQUARE_POWER) ** (1 / ROUND_POWER)


def has_torso(skull: Mesh) -> bool:
    below_jaw = skull.vertices[skull.vertices[:, 2] < JAW_MM, 1]
    return bool(len(below_jaw) and np.ptp(below_jaw) > OWN_TORSO_MM)


def _smooth_minimum(a: np.ndarray, b: np.ndarray, fillet: float) -> np.ndarray:
    return np.minimum(a, b) - np.maximum(fillet - np.abs(a - b), 0) ** 2 / (4 * fillet)


def _to_torso(nodes: np.ndarray, shoulders: Shoulders) -> np.ndarray:
    """The signed distance of a grid's nodes, to first order: (ρ − 1) / |∇ρ|."""
    x, y, z = np.moveaxis(nodes, -1, 0)
    above_chest = z - shoulders.chest_level
    beyond_middle = np.abs(y) - MID_SHOULDER * shoulders.width
    height = np.where(above_chest > 0, SHOULDER_HEIGHT_MM - SLOPE * beyond_middle, CHEST_HEIGHT_MM)
    powers = np.abs((x - CENTRE_X_MM) / HALF_DEPTH_MM) ** ROUND_POWER + np.abs(above_chest / height) ** ROUND_POWER
    rho = (powers + np.abs(2 * y / shoulders.width) ** SQUARE_POWER) ** (1 / ROUND_POWER)
    steepness = np.linalg.norm(np.gradient(rho, VOXEL_MM), axis=0)
    return (rho - 1) / np.maximum(steepness, 1 / shoulders.width)


def _to_neck(nodes: np.ndarray, shoulders: Shoulders) -> np.ndarray:
    """A cylinder with round ends, which reaches into the torso."""
    x, y, z = np.moveaxis(nodes, -1, 0)
    beyond_ends = z - np.clip(z, -shoulders.drop - NECK_RADIUS_MM, NECK_TOP_MM)
    return np.sqrt((x - NECK_X_MM) ** 2 + y**2 + beyond_ends**2) - NECK_RADIUS_MM


def _to_skull(nodes: np.ndarray, skull: Mesh) -> np.ndarray:
    """Infinite outside the skull's box, but for a margin."""
    margin = HEAD_FILLET_MM + 2 * VOXEL_MM
    is_near = ((skull.vertices.min(0) - margin < nodes) & (nodes < skull.vertices.max(0) + margin)).all(-1)
    distances = np.full(is_near.shape, np.inf)
    sign_type = igl.SIGNED_DISTANCE_TYPE_FAST_WINDING_NUMBER
    distances[is_near] = igl.signed_distance(nodes[is_near], *for_libigl(skull), sign_type)[0]
    return distances


def with_torso(skull: Mesh, shoulders: Shoulders) -> Mesh:
    """One new, closed surface around a closed `skull`, its neck and its shoulders."""
    bottom = shoulders.chest_level - CHEST_HEIGHT_MM
    corners = [(CENTRE_X_MM + side * HALF_DEPTH_MM, side * shoulders.width / 2, bottom) for side in (-1, 1)]
    nodes = grid_around(np.vstack([skull.vertices, corners]), VOXEL_MM)
    body = _smooth_minimum(_to_neck(nodes, shoulders), _to_torso(nodes, shoulders), SHOULDER_FILLET_MM)
    distances = _smooth_minimum(_to_skull(nodes, skull), body, HEAD_FILLET_MM)
    return zero_level(np.copysign(np.maximum(np.abs(distances), LEAST_DISTANCE_MM), distances), nodes)
