"""A picture of where on an ear a millimetre matters."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from pinna.errors import printable
from pinna.geometry.mesh import Mesh
from pinna.report.painting import paint

if TYPE_CHECKING:
    from pinna.solver.skin_map import SkinMap

INCHES = 13, 5.4
AZIMUTHS = {"from ahead": 50, "from the side": 90, "from behind": 140}  # for a left ear
HALF_WIDTH_MM = 42
HALF_HEIGHT_MM = 48


def skin_figure(skin: SkinMap, title: str) -> Figure:
    """The ear from three sides, in mm from its microphone."""
    figure = Figure(INCHES, layout="constrained")
    scale = ScalarMappable(Normalize(0, skin.change.max()), "YlOrRd")
    colours = np.asarray(scale.to_rgba(skin.change[skin.mesh.faces].mean(1)))
    mesh = Mesh(skin.mesh.vertices - skin.microphone, skin.mesh.faces)
    panels = figure.subplots(1, len(AZIMUTHS), sharey=True)
    for axes, (name, azimuth) in zip(panels, AZIMUTHS.items()):
        paint(axes, mesh, colours, azimuth if skin.side == "left" else -azimuth)
        axes.set(title=name, aspect="equal", xlabel="mm")
        axes.set(xlim=(-HALF_WIDTH_MM, HALF_WIDTH_MM), ylim=(-HALF_HEIGHT_MM, HALF_HEIGHT_MM))
    panels[0].set_ylabel("mm above the microphone")
    figure.colorbar(scale, ax=panels, label="dB RMS, for a bump 1 mm high", shrink=0.85)
    figure.suptitle(printable(title), parse_math=False)
    return figure
