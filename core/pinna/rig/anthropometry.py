"""CIPIC's pinna measurements, taken in the side view as they would be from a photograph."""

import numpy as np

from pinna.rig.template import Template

UNITS = {**{f"d{number}": "mm" for number in range(1, 9)}, "rotation": "degree", "flare": "degree"}
FREE_WEIGHT = 0.95


def measure(vertices: np.ndarray, rig: Template) -> dict[str, float]:
    """d1 to d8, rotation and flare of one ear's vertices (v, 3) in the ear frame."""
    mark = dict(zip(rig.landmark_names, vertices[rig.landmarks]))
    region = rig.region_names[rig.regions]
    # Only the free rim counts, and not the fillets where the ear runs into the head.
    free = rig.weights.sum(1) > FREE_WEIGHT
    rim = vertices[free & ((region == "helix") | (region == "lobulus"))]
    helix = vertices[free & (region == "helix")]

    # The long axis is the direction in which the pinna is longest; it leans back by `rotation`.
    angles = np.radians(np.arange(-60, 60, 0.1))
    axes = np.column_stack([-np.sin(angles), 0 * angles, np.cos(angles)])
    lengths = np.ptp(axes @ rim.T, axis=1)
    up, outward = axes[lengths.argmax()], np.array([0.0, 1.0, 0.0])
    forward = np.cross(outward, up)
    reach = helix[(helix @ (outward - forward)).argmax()] - mark["tragus_top"]
    measures = {
        "d1": (mark["crus_helicis"] - mark["notch_bottom"]) @ up,
        "d2": (mark["cymba_top"] - mark["crus_helicis"]) @ up,
        "d3": (mark["tragus_edge"] - mark["cavum_back"]) @ forward,
        "d4": (mark["fossa_top"] - mark["cymba_top"]) @ up,
        "d5": lengths.max(),
        "d6": np.ptp(helix @ forward),
        "d7": (mark["notch_front"] - mark["notch_back"]) @ forward,
        "d8": (mark["tragus_top"] - mark["canal"]) @ outward,
        "rotation": np.degrees(angles[lengths.argmax()]),
        "flare": np.degrees(np.arctan2(reach[1], -reach @ forward)),
    }
    return {name: float(value) for name, value in measures.items()}
