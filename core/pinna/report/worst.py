"""The study's third figure: each network's worst ear as target, its own prediction and the other network's."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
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
from pinna.metrics.scoring import Pair, prediction_pairs, score
from pinna.report import plots
from pinna.report.pictures import error_colours
from pinna.rig.interface import Rig
from pinna.views.rasteriser import rasterise

_CAMERA = Cameras(np.array([(80, 0, DISTANCE_MM, 25.0)]), 500)


def _painted(shape: Mesh, colours: np.ndarray) -> np.ndarray:
    """The shape from the side, in its vertices' colours."""
    (grey,), (depth,) = rasterise(shape.vertices, shape.faces, _CAMERA)
    (origin,), (directions,) = _CAMERA.rays()
    seen, picture = depth > 0, np.ones((*depth.shape, 3))
    vertices = cKDTree(shape.vertices).query(origin + directions[seen] * millimetres(depth[seen])[:, None])[1]
    picture[seen] = colours[vertices] / 255 * (0.35 + 0.65 * grey[seen, None] / grey.max())
    return picture


def _crossed(own: Predictions, other: Predictions, rig: Rig | None) -> list[Pair]:
    """Both answers for the ear on which the first has its largest median distance."""
    worst = max(score(prediction_pairs([own], rig)), key=lambda scored: float(scored[1][0]["median"]))[0]
    if not (rows := other.id == worst.labels["id"]).any():
        raise PinnaError(f"{other.source} lacks ear {worst.labels['id']}; give two predictions of the same ears")
    return [worst, next(prediction_pairs([other.take(rows)], rig))]


def draw_worst(predictions: Sequence[Record], path: Path, rig: Rig | None = None) -> None:
    """Networks are compared by their own answers, never by refined ones."""
    plots.checked_format(path)
    remedy = "give the output of `predict()` for rendered parameters"
    first, second = (with_true_ears(batch, remedy)[0].before_refinement() for batch in predictions)
    rows = [_crossed(first, second, rig), _crossed(second, first, rig)]
    errors = [[distances_to(pair.b, pair.a.vertices) for pair in row] for row in rows]
    top = float(np.max(errors))
    with rc_context({"text.parse_math": False, "axes.titlesize": 10}):
        figure = Figure((10, 7.5), layout="constrained")
        panels = figure.subplots(2, 3, subplot_kw={"xticks": [], "yticks": [], "frame_on": False})
        for (target, *answers), pairs, gaps in zip(panels, rows, errors):
            labels, true = pairs[0].labels, pairs[0].b
            target.imshow(_painted(true, np.full((len(true.vertices), 3), 225)))
            target.set_title(
                printable(f"{labels['id']}, the worst ear") + "\n" + printable(f"of {labels.get('network')}")
            )
            for axes, pair, gap in zip(answers, pairs, gaps):
                figures = distance(pair.a, pair.b)
                axes.imshow(_painted(pair.a, error_colours(gap, top)))
                axes.set_title(
                    printable(str(pair.labels.get("network")))
                    + f"\nHausdorff {figures['hausdorff']:.2f}, median {figures['median']:.2f} mm"
                )
        figure.colorbar(ScalarMappable(Normalize(0, top)), ax=panels, label="distance to the target (mm)", shrink=0.6)
        plots.save(figure, path)
