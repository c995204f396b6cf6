"""The layer of detail: a smooth displacement of each vertex towards the scan, fading out where there is no scan.

This is ICP again, with the displacement d (v, 3) as the unknown. Each step minimises

    Σ weight |d − target|² + ∫ ℓ⁴ |Δd|² + (ℓ / 2)² |∇d|² + (ℓ / FADE_MM)² |d|²,

a thin plate under tension on an elastic foundation. d does not follow shapes that are finer than the length ℓ. With
the cotangent Laplacian L, the vertices' areas M and their weights W, that is the sparse system

    (W + ℓ⁴ L M⁻¹ L + (ℓ / 2)² L + (ℓ / FADE_MM)² M) d = W target.
"""

import igl
import numpy as np
from scipy import sparse

from pinna.fitting.conjugate_gradients import solve_sparse
from pinna.fitting.elastic import ElasticSurface
from pinna.fitting.gauss_newton import Matches
from pinna.fitting.matching import Matcher, pairings
from pinna.geometry.topology import adjacency, neighbour_mean

PAIRINGS = pairings(14, outlier_mm=(3, 1.5), normal_mm=(2, 0.3), stride=1)
SMOOTHING_MM = np.geomspace(3, 0.45, len(PAIRINGS))  # ℓ at each step, for a clean scan
NOISE_SMOOTHING = 4.5  # ℓ is at least this many times the scan's noise
FADE_MM = 25.0  # more carries the detail further into a hole
TANGENTIAL_SHARE = 0.25  # of a pair's offset along the skin that a vertex follows; more distorts the triangles more
SOLVER_TOLERANCE = 1e-3  # of a step's first residual; the next step starts from what is left

PROJECTION_ROUNDS = 30
PROJECTION_MARGIN_MM = 0.3  # clearances with more room to spare are not watched, which saves time
PROJECTION_SLACK_MM = 0.02  # by which a move may fall short of a clearance

MENDING_ROUNDS = 40  # after these, all detail is given up
SMOOTHING_ROUNDS = 7  # the first so many smooth the skin, and the later ones shrink the detail
SWEEPS_PER_ROUND = 2
SHRINKAGE = 0.8  # what a sweep leaves of the detail


def _projected(moves: np.ndarray, clearances: Matches) -> np.ndarray:
    """Moves (v, 3) that keep the clearances, by the method of averaged projections.

    The least change that makes up one clearance's shortfall s pushes its corner k by s cₖ / Σ c² along its direction,
    where c are its coefficients. In each round, a vertex takes the mean of its pushes.
    """
    watched = clearances[np.flatnonzero(clearances.shortfalls(moves) > -PROJECTION_MARGIN_MM)]
    for _ in range(PROJECTION_ROUNDS):
        shortfalls = watched.shortfalls(moves)
        if not (shortfalls > PROJECTION_SLACK_MM).any():
            break
        violated = watched[shortfalls > 0]
        multipliers = shortfalls[shortfalls > 0] / np.sum(violated.coefficients**2, 1)
        lengths = violated.coefficients * multipliers[:, None]
        pushes = (lengths[..., None] * violated.directions[:, None]).reshape(-1, 3)
        pushed = violated.corners.ravel()
        sums = np.column_stack([np.bincount(pushed, column, len(moves)) for column in pushes.T])
        counts = np.bincount(pushed, minlength=len(moves))
        moves = moves + sums / np.maximum(counts, 1)[:, None]
    return moves


def mended(surface: ElasticSurface, base: np.ndarray, detail: np.ndarray) -> np.ndarray:
    """Detail (v, 3) that leaves no faults on a `base` (v, 3) that has none.

    The patch around the faults gets Laplacian smoothing. Failing that, the patch grows, and its detail shrinks.
    """
    adjacent = adjacency(surface.faces)
    mean_of_neighbours = neighbour_mean(surface.faces)
    patch = np.zeros(len(base), bool)
    for attempt in range(MENDING_ROUNDS):
        faults = surface.faults(base + detail)
        if not len(faults):
            return detail
        smoothing = attempt < SMOOTHING_ROUNDS
        if smoothing:
            patch[:] = False
        patch[faults] = True
        patch |= adjacent @ patch > 0
        for _ in range(SWEEPS_PER_ROUND):
            if smoothing:
                detail[patch] = (mean_of_neighbours @ (base + detail) - base)[patch]
            else:
                detail[patch] = SHRINKAGE * (mean_of_neighbours @ detail)[patch]
    return np.zeros_like(detail)


def fit_detail(matcher: Matcher, base: np.ndarray) -> np.ndarray:
    """The displacement (v, 3) of the fitted vertices `base` (v, 3). Both are in mm in the cloud's frame."""
    surface = matcher.surface
    mass = sparse.diags(surface.area)
    membrane = -igl.cotmatrix(surface.rest, surface.faces)
    plate = membrane @ sparse.diags(~surface.on_border / surface.area) @ membrane  # the border is free to slope
    detail = np.zeros_like(base)
    for pairing, smoothing_mm in zip(PAIRINGS, SMOOTHING_MM):
        vertices = base + detail
        pairs = matcher.pairs(vertices, pairing)
        normal_offsets = pairs.normals * pairs.normal_component[:, None]
        followed_offsets = normal_offsets + TANGENTIAL_SHARE * (pairs.offsets - normal_offsets)
        weights, mean_offsets = pairs.per_vertex(followed_offsets, len(base))
        targets = detail + mean_offsets

        length = max(smoothing_mm, NOISE_SMOOTHING * matcher.cloud.noise)
        system = sparse.diags(weights) + length**4 * plate + length**2 / 4 * membrane + (length / FADE_MM) ** 2 * mass
        moves = solve_sparse(system, weights[:, None] * targets - system @ detail, SOLVER_TOLERANCE)
        detail += _projected(moves, surface.clearances(vertices))
    return mended(surface, base, detail)
