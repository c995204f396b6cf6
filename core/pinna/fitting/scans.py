"""From a scan to parameters: the unit, the ears, their detail and their frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from pinna.aliases import Note
from pinna.data.fits import Fits, ScannedHead
from pinna.data.parameters import DEFAULT
from pinna.errors import PinnaError, check_choice, ignore, warn
from pinna.files.meshes import MILLIMETRES, without_missing
from pinna.fitting import seating
from pinna.fitting.cloud import Scan
from pinna.fitting.detail import fit_detail
from pinna.fitting.locating import HEAD_MM, SCAN_MM, Located, locate, locate_at_any_scale
from pinna.fitting.registration import PLACING, Matcher
from pinna.fitting.skin import skin_of
from pinna.fitting.solver import PLACED
from pinna.geometry.mesh import Mesh
from pinna.parallel import ordered_map
from pinna.rig.anthropometry import measure
from pinna.rig.bones import rotation_matrix
from pinna.rig.interface import Rig
from pinna.rig.template import template

EAR_HEIGHT_MM = 48, 82  # adults' mean ± 3 SD
STATED_HEIGHT_MM = 30, 100  # where the user states the unit
COVERED_SHARE = 0.5  # a region with less of its area under the scan counts as not covered
Angles = tuple[float | None, float | None]  # rotation and flare, where given


@dataclass(frozen=True)
class Fit:
    """One ear. `transform` (4, 4) takes its frame, in which a right ear is mirrored in y, to the scan."""

    side: str
    parameters: np.ndarray
    detail: np.ndarray | None  # (v, 3) mm, added to the left ear's vertices
    transform: np.ndarray
    seating: str  # where its angles on the head come from: head, frame, given or assumed
    on_head: bool
    distances: np.ndarray  # (v,) mm to the scan, NaN where the scan has nothing
    residual: float  # mm, RMS over the covered pinna
    coverage: float
    uncovered: tuple[str, ...]
    seen: np.ndarray  # (n, 3): the scan's points around the left ear, in its frame
    head_axes: np.ndarray | None = None  # (3, 3) columns in the scan, where given angles have turned the ear from them

    def vertices(self, rig: Rig | None = None) -> np.ndarray:
        """(v, 3) mm, as a left ear in the ear frame."""
        return (rig or template()).vertices(self.parameters) + (0 if self.detail is None else self.detail)


def _height(ear: Located) -> float:
    """In mm, as the ear would measure sitting as the template does."""
    return measure(template().vertices(np.r_[DEFAULT[:6], ear.parameters[6:]]))["d5"]


def _at_any_scale(scan: Scan, name: str) -> tuple[list[Located], float]:
    """The ears, fitted at the template's size, and their height in the scan's own unit."""
    if (first := locate_at_any_scale(scan)) is None:
        raise PinnaError(f"found no ear in {name}; give a scan of an ear or a head, at most {SCAN_MM[1]} mm across")
    height = _height(first) / first.scale
    return locate(scan, measure(template().rest)["d5"] / height) or [first], height


def _in_a_unit(scan: Scan, name: str, units: str | None) -> tuple[list[Located], str]:
    """The ears, and the given unit or else the one that makes them human-sized."""
    tried = [units] if units else sorted(MILLIMETRES, key=MILLIMETRES.__getitem__)
    low, high = STATED_HEIGHT_MM if units else EAR_HEIGHT_MM
    for unit in tried:
        ears = locate(scan, MILLIMETRES[unit])
        if ears and all(low <= _height(ear) <= high for ear in ears):
            return ears, unit
    ears, height = _at_any_scale(scan, name)
    for unit in tried:
        if low <= height * MILLIMETRES[unit] <= high:
            return ears, unit
    raise PinnaError(
        f"the ear in {name} is {height:.3g} units high, which is no adult's size in {', '.join(tried)};"
        " give the right `units`, or measure the ear and give `ear_height` in mm"
    )


def _scaled(ear: Fit, factor: float) -> Fit:
    parameters = ear.parameters.copy()
    parameters[6:9] *= factor
    return replace(
        ear,
        parameters=parameters,
        detail=None if ear.detail is None else factor * ear.detail,
        transform=ear.transform / [factor, factor, factor, 1],
        distances=factor * ear.distances,
        residual=factor * ear.residual,
        seen=factor * ear.seen,
    )


def _to_scan(ear: Located) -> tuple[np.ndarray, np.ndarray]:
    """The fitted template's axes as columns, a right ear's with y mirrored, and its canal in mm, both in the scan."""
    back = np.linalg.inv(ear.to_ear) * ear.scale
    axes = back[:3, :3] @ rotation_matrix(ear.parameters[3:6])
    return axes @ ear.mirror, (back @ np.r_[ear.parameters[:3], 1])[:3]


def _head_axes(scan: Scan, ears: list[Located]) -> np.ndarray | None:
    if len(ears) < 2:
        return None
    (left_axes, left), (right_axes, right) = (_to_scan(ear) for ear in sorted(ears, key=lambda ear: ear.side))
    return seating.head_axes(scan.points * ears[0].scale, left, right, left_axes[:, 0] + right_axes[:, 0])


def _seat(
    ear: Located, shape: np.ndarray, head: np.ndarray | None, angles: Angles, true_scale: bool, rig: Rig
) -> tuple[str, np.ndarray]:
    """Where an ear's angles come from, and the turn from its cloud's frame, in which it has `shape`, to ours."""
    own, (axes, canal) = rotation_matrix(ear.parameters[3:6]), _to_scan(ear)
    how, turn = "frame", ear.mirror @ axes @ ear.mirror
    if head is not None:
        how, turn = "head", ear.mirror @ head @ axes @ ear.mirror
    elif not (true_scale and seating.lies_in_our_frame(turn, ear.mirror @ canal, measure(shape @ own @ turn.T, rig))):
        how, turn = "assumed", np.eye(3)
    turn, (rotation, flare) = turn @ own.T, angles
    if how == "assumed":
        usual = measure(template().rest)
        rotation, flare = (
            usual["rotation"] if rotation is None else rotation,
            usual["flare"] if flare is None else flare,
        )
    turn = seating.turn_to(shape @ turn.T, rotation, flare, rig) @ turn
    return how if None in angles else "given", turn


def _finish(ear: Located, head: np.ndarray | None, detail: bool, angles: Angles, true_scale: bool, rig: Rig) -> Fit:
    matcher, parameters = ear.matcher, ear.parameters
    if rig is not template():
        matcher = Matcher(skin_of(rig), matcher.cloud)
        parameters = matcher.bend(matcher.run(np.where(PLACED, parameters, DEFAULT), PLACING, PLACED))
    skin, base = matcher.skin, rig.vertices(parameters)
    layer = fit_detail(matcher, base) if detail else np.zeros_like(base)
    across, covered = matcher.closeness(base + layer)
    if not covered[skin.region != "scalp"].any():
        raise PinnaError("the rig does not come near the scan; use one that lies in the ear frame, in mm")
    how, turn = _seat(ear, base + layer, head, angles, true_scale, rig)

    origin, final = parameters[:3], parameters.copy()
    final[:6] = 0, 0, 0, *Rotation.from_matrix(turn @ rotation_matrix(parameters[3:6])).as_rotvec(degrees=True)
    area = skin.area * (skin.region != "scalp")
    shares = {
        name: np.average(covered[skin.region == name], weights=skin.area[skin.region == name])
        for name in np.unique(skin.region)
    }
    return Fit(
        side=ear.side,
        parameters=final,
        detail=layer @ turn.T if detail else None,
        transform=np.linalg.inv(ear.to_ear) @ np.vstack([np.c_[turn.T @ ear.mirror, origin], [0, 0, 0, 1]]),
        seating=how,
        on_head=head is not None,
        distances=np.where(covered, across, np.nan),
        residual=float(np.sqrt(np.average(across**2, weights=area * covered))),
        coverage=float(np.average(covered, weights=area)),
        uncovered=tuple(str(name) for name, share in shares.items() if share < COVERED_SHARE),
        seen=(matcher.cloud.points - origin) @ turn.T,
        head_axes=None if head is None or angles == (None, None) else head.T,
    )


def fit(
    scan: Mesh,
    side: str = "both",
    units: str | None = None,
    ear_height: float | None = None,
    detail: bool = True,
    rotation: float | None = None,
    flare: float | None = None,
    rig: Rig | None = None,
    name: str = "the scan",
    note: Note = warn,
) -> list[Fit]:
    """The ears in a mesh or point cloud of any pose, left before right. `note` hears what was assumed.

    With neither `units` nor an `ear_height` in mm, the unit is the one that gives a human-sized ear.
    """
    check_choice("side", side, ("left", "right", "both"))
    if units is not None:
        check_choice("unit", units, MILLIMETRES)
        if ear_height:
            raise PinnaError("a unit and the ear's height both set the scale; give one")
    scan = without_missing(scan, name, note)
    if len(scan.vertices) < 200 or not (points := Scan(scan)).extent > 0:
        raise PinnaError(f"found no ear in {name}, which has too few distinct points; give a finer scan")
    ears, unit = (_at_any_scale(points, name)[0], "") if ear_height else _in_a_unit(points, name, units)
    head = _head_axes(points, ears)
    if not (chosen := sorted((ear for ear in ears if side in (ear.side, "both")), key=lambda ear: ear.side)):
        raise PinnaError(f"found a {ears[0].side} ear in {name}, and no {side} one; leave out `side`")
    used, scale = rig or template(), ears[0].scale
    fits = list(ordered_map(lambda ear: _finish(ear, head, detail, (rotation, flare), bool(unit), used), chosen))
    height = float(np.mean([measure(ear.vertices(used), used)["d5"] for ear in fits]))
    factor = ear_height / height if ear_height else MILLIMETRES[unit] / scale
    if not units:
        taken = f"{name} to be in {unit}" if unit else f"one unit of {name} for {factor * scale:.5g} mm"
        note(f"took {taken}, which makes the ear {factor * height:.0f} mm high")
    if len(ears) == 1 and points.extent * scale > HEAD_MM:
        note(f"found only the {ears[0].side} ear in {name}")
    return [_scaled(ear, factor) for ear in fits]


def attempt(fitting: Callable[..., list[Fit]], scan: tuple[Mesh | PinnaError, str]) -> tuple[list[Fit], list[str]]:
    """One of many named scans, perhaps on another machine: its ears and notes, or no ears and the reason."""
    notes: list[str] = []
    try:
        if isinstance(scan[0], PinnaError):  # it could not be read
            raise scan[0]
        return fitting(scan[0], name=scan[1], note=notes.append), notes
    except PinnaError as error:
        return [], [str(error)]


def fit_batch(fits: list[Fit], scan: Mesh, stem: str, rig: Rig | None = None) -> Fits:
    """The ears that `fit` found in a scan, as a record with the ids STEM-left and STEM-right.

    A whole head's surface goes with them, in the scan's frame and unit.
    """
    head = None
    if any(ear.on_head for ear in fits):
        scan = without_missing(scan, stem, ignore)
        faces = scan.faces.reshape(-1, 3).astype(np.int32)
        head = ScannedHead(vertices=scan.vertices, faces=faces, axes=fits[0].head_axes)
    return Fits(
        id=np.array([f"{stem}-{ear.side}" for ear in fits]),
        rig=(rig or template()).digest,
        parameters=np.array([ear.parameters for ear in fits]),
        detail=None if fits[0].detail is None else np.array([ear.detail for ear in fits], np.float32),
        side=np.array([ear.side for ear in fits]),
        transform=np.array([ear.transform for ear in fits]),
        seating=np.array([ear.seating for ear in fits]),
        residual=np.array([ear.residual for ear in fits]),
        coverage=np.array([ear.coverage for ear in fits]),
        uncovered=np.array([" ".join(ear.uncovered) for ear in fits]),
        head=np.full(len(fits), head),
    )
