"""From a scan to its fitted ears, and from those to a record."""

from functools import partial

import numpy as np

from pinna.aliases import Note
from pinna.data.fits import Fits, ScannedHead
from pinna.errors import PinnaError, check_choice, ignore, warn
from pinna.files.mesh_reading import MILLIMETRES, without_missing
from pinna.fitting.cloud import LEAST_POINTS, Scan
from pinna.fitting.fitted import Fit, finish, rescaled
from pinna.fitting.locating import may_be_head
from pinna.fitting.restoring import restored
from pinna.fitting.scale import ears_and_unit, ears_at_any_scale, pinna_height
from pinna.fitting.seating import Angles, head_axes
from pinna.geometry.mesh import Mesh
from pinna.parallel import one_blas_thread, ordered_map
from pinna.restoration.network import Restorer, shipped_restorer
from pinna.rig.interface import Rig, anatomy_of, default_rig, matching_rig


def check_options(side: str, units: str | None, ear_height: float | None) -> None:
    """Refuse what no scan could be fitted with."""
    check_choice("side", side, ("left", "right", "both"))
    if units is not None:
        check_choice("unit", units, MILLIMETRES)
        if ear_height:
            raise PinnaError("`units` and `ear_height` both set the scale; give one")


def _usable(mesh: Mesh, name: str, note: Note) -> Scan:
    mesh = without_missing(mesh, name, note)
    if len(mesh.vertices) >= LEAST_POINTS:
        scan = Scan(mesh)
        if scan.extent > 0:
            return scan
    raise PinnaError(f"found no ear in {name}, which has too few distinct points; give a finer scan")


def _note_guesses(ear: Fit, name: str, note: Note) -> None:
    """Say what the scan did not show."""
    if ear.uncovered:
        note(f"{name} covers under half of the {ear.side} ear's {', '.join(ear.uncovered)}, so the model fills in")
    if ear.seating == "assumed":
        note(f"assumed how the {ear.side} ear of {name} sits on its head; give `rotation` and `flare` if you know them")


def _restored(fits: list[Fit], restorer: Restorer, note: Note) -> list[Fit]:
    if fits[0].rig != restorer.rig:
        note(f"left the ears as scanned, since only those of the rig {restorer.rig} can be restored")
        return fits
    return list(ordered_map(partial(restored, restorer=restorer), fits))


@one_blas_thread()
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
    *,
    keep_pitch: bool = False,
    restorer: Restorer | None = None,
) -> list[Fit]:
    """Find the ears in a mesh or point cloud of any pose, and fit the model to them. Left comes before right.

    - `side`: which of the ears found to keep: "left", "right" or "both".
    - `units`: that of the scan's numbers: "mm", "cm", "m" or "in". By default, the one that gives a human-sized ear.
    - `ear_height`: the pinna's height in mm, in place of `units`, for a scan with no true scale.
    - `detail`: whether to add a smooth displacement that follows the scan more closely than the parameters can,
      and a restoration of what the scanner could not see.
    - `rotation`, `flare`: how far the ear leans back and stands off the head, in degrees, if they are known.
    - `rig`: the rig to fit, by default the newest built-in one.
    - `name`: what messages call the scan.
    - `note`: hears which scale and angles were assumed, and what the scan lacks.
    - `keep_pitch`: whether a whole head is level in the scan's own axes. By default its face gives its pitch.
    - `restorer`: one that you have learnt yourself, in place of the shipped one.
    """
    check_options(side, units, ear_height)
    rig = rig or default_rig()
    template = anatomy_of(rig)
    points = _usable(scan, name, note)
    if ear_height:
        unit = ""
        ears, _ = ears_at_any_scale(points, name, template)
    else:
        ears, unit = ears_and_unit(points, name, units, template)
    chosen = sorted((ear for ear in ears if side in (ear.side, "both")), key=lambda ear: ear.side)
    if not chosen:
        raise PinnaError(f"found a {ears[0].side} ear in {name}, and no {side} one; leave out `side`")

    head = head_axes(points, ears, keep_pitch, name, note)
    finished = partial(finish, head=head, detail=detail, angles=Angles(rotation, flare), true_scale=bool(unit), rig=rig)
    fits = list(ordered_map(finished, chosen))

    # The ears were fitted at the scale at which they were found, which need not be their true one.
    found_scale = ears[0].scale
    found_height = float(np.mean([pinna_height(ear.vertices(rig), rig) for ear in fits]))
    factor = ear_height / found_height if ear_height else MILLIMETRES[unit] / found_scale
    if not units:
        taken = f"{name} to be in {unit}" if unit else f"one unit of {name} for {factor * found_scale:.5g} mm"
        note(f"took {taken}, which makes the ear {factor * found_height:.0f} mm high")
    if len(ears) == 1 and may_be_head(points, found_scale):
        note(f"found only the {ears[0].side} ear in {name}")
    for ear in fits:
        _note_guesses(ear, name, note)
    fits = [rescaled(ear, factor) for ear in fits]
    return _restored(fits, restorer or shipped_restorer(), note) if detail else fits


def fit_batch(fits: list[Fit], scan: Mesh, stem: str, rig: Rig | None = None) -> Fits:
    """The ears that `fit` found in a scan, as a record that other stages take and `write` stores.

    - `scan`: the mesh that was fitted. If it is a whole head, it goes with the ears, in its own frame and unit.
    - `stem`: gives the ids, STEM-left and STEM-right.
    - `rig`: if given, it must be one that the ears can be meshed with. The record names the rig of the fits.
    """
    first = fits[0]
    if rig:
        matching_rig(first.rig, f"the fit of {stem}", rig)
    head = None
    if any(ear.on_head for ear in fits):
        scan = without_missing(scan, stem, ignore)
        faces = scan.faces.reshape(-1, 3).astype(np.int32)
        head = ScannedHead(vertices=scan.vertices, faces=faces, axes=first.head_axes)
    return Fits(
        id=np.array([f"{stem}-{ear.side}" for ear in fits]),
        rig=first.rig,
        parameters=np.array([ear.parameters for ear in fits]),
        detail=None if first.detail is None else np.array([ear.detail for ear in fits], np.float32),
        restoration=None if first.restoration is None else np.array([ear.restoration for ear in fits], np.float32),
        side=np.array([ear.side for ear in fits]),
        transform=np.array([ear.transform for ear in fits]),
        seating=np.array([ear.seating for ear in fits]),
        residual=np.array([ear.residual for ear in fits]),
        coverage=np.array([ear.coverage for ear in fits]),
        uncovered=np.array([" ".join(ear.uncovered) for ear in fits]),
        head=np.full(len(fits), head),
    )
