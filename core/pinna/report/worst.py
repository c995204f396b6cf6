"""The study's third figure: each network's worst ear as target, its own prediction and the other network's."""

from collections import deque
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.spatial import cKDTree

from pinna.data.cameras import DISTANCE_MM, Cameras, millimetres
from pinna.data.ears import Predictions, with_true_ears
from pinna.data.record import Record
from pinna.errors import PinnaError, printable
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import distances_to
from pinna.metrics.distances import distance
from pinna.metrics.pairs import Pair, prediction_pairs
from pinna.metrics.scores import Worst, scored_pairs
from pinna.report import plots
from pinna.report.error_maps import error_colours
from pinna.rig.interface import Rig
from pinna.views.rasteriser import rasterise

_CAMERA = Cameras(np.array([(80, 0, DISTANCE_MM, 25.0)]), 500)  # nearly from the side, and filled by an ear
_AMBIENT = 0.35  # the share of its colour that skin keeps in the dark
_TARGET_GREY = 225


def _painted(shape: Mesh, colours: np.ndarray) -> np.ndarray:
    """The shape from the side, in its vertices' colours (v, 3)."""
    (grey,), (depth,) = rasterise(shape.vertices, shape.faces, _CAMERA)
    (origin,), (directions,) = _CAMERA.rays()
    seen = depth > 0
    points = origin + directions[seen] * millimetres(depth[seen])[:, None]
    nearest_vertices = cKDTree(shape.vertices).query(points)[1]
    light = _AMBIENT + (1 - _AMBIENT) * grey[seen, None] / grey.max()
    picture = np.ones((*depth.shape, 3))
    picture[seen] = colours[nearest_vertices] / 255 * light
    return picture


def _crossed(own: Predictions, other: Predictions, rig: Rig | None) -> list[Pair]:
    """Both answers for the ear on which the first has its largest median distance."""
    worst = Worst()
    deque(worst.watching(scored_pairs(prediction_pairs([own], rig))), maxlen=0)
    ear = worst.pair.labels["id"]
    if ear not in other.id:
        raise PinnaError(f"{other.source} lacks ear {ear}; give two predictions of the same ears")
    return [worst.pair, next(prediction_pairs([other.take(other.id == ear)], rig))]


def _draw_target(axes: Axes, pair: Pair) -> None:
    axes.imshow(_painted(pair.b, np.full(pair.b.vertices.shape, _TARGET_GREY)))
    lines = f"{pair.labels['id']}, the worst ear", f"of {pair.labels.get('network')}"
    axes.set_title("\n".join(map(printable, lines)))


def _draw_answer(axes: Axes, pair: Pair, colours: np.ndarray) -> None:
    figures = distance(pair.a, pair.b)
    axes.imshow(_painted(pair.a, colours))
    network = printable(str(pair.labels.get("network")))
    axes.set_title(f"{network}\nHausdorff {figures['hausdorff']:.2f}, median {figures['median']:.2f} mm")


def draw_worst(predictions: Record, versus: Record, path: Path, rig: Rig | None = None) -> None:
    """Networks are compared by their own answers, never by refined ones."""
    plots.checked_format(path)
    remedy = "give the output of `predict()` for rendered parameters"
    first, second = (with_true_ears(batch, remedy)[0].before_refinement() for batch in (predictions, versus))
    rows = [_crossed(first, second, rig), _crossed(second, first, rig)]
    errors = [[distances_to(pair.b, pair.a.vertices) for pair in row] for row in rows]
    top = max(float(each.max()) for row in errors for each in row)
    with rc_context({"text.parse_math": False, "axes.titlesize": 10}):
        figure = Figure((10, 7.5), layout="constrained")
        panels = figure.subplots(2, 3, subplot_kw={"xticks": [], "yticks": [], "frame_on": False})
        for (target_axes, *answer_axes), pairs, errors_of_row in zip(panels, rows, errors):
            _draw_target(target_axes, pairs[0])
            for axes, pair, distances in zip(answer_axes, pairs, errors_of_row):
                _draw_answer(axes, pair, error_colours(distances, top))
        figure.colorbar(ScalarMappable(Normalize(0, top)), ax=panels, label="distance to the target (mm)", shrink=0.6)
        plots.save(figure, path)
