"""The names, units and types of what is stored, and the checks that every batch passes when it is read."""

from dataclasses import replace

import numpy as np

from pinna.data import parameters
from pinna.data.batch import DETAIL_ROWS, MAKERS, SPLITS, Batch
from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, MAX_SIZE
from pinna.errors import PinnaError

FORMAT_VERSION = 1
MAX_FACES = 20_000_000
PICTURES: dict[str, np.dtype] = {"image": np.dtype("<u1"), "depth": np.dtype("<u2")}
PARAMETER_ROWS = ("parameters", "target", "unrefined")
SHARED = (
    "names",
    "faces",
    "cameras",
    "head/vertices",
    "head/faces",
    "head/axes",
)  # every other dataset has a row for each ear, except in a network or a surface solution
DEPTH_SCALE = {"offset": DEPTH_OFFSET, "step": DEPTH_STEP}
CAMERA_FILE, PARAMETER_FILE = "cameras.json", "parameters.csv"  # in a folder of views
SCAN_UNIT = "the scan's unit"
METRIC_UNIT = "that of the row's metric"

_REQUIRED = {
    "parameters": ("id", "parameters", "names"),
    "views": ("id", "image", "cameras"),
    "dataset": ("id", "image", "cameras", "split"),
    "meshes": ("id", "vertices", "faces"),
    "table": ("id",),
    "network": ("id", "names", "cameras"),
    "surface": ("id",),
}
_UNITS = {
    **dict.fromkeys(PARAMETER_ROWS, "mm for locations, degree for rotations, else 1"),
    **dict.fromkeys(
        ("vertices", "depth", *DETAIL_ROWS, "residual", "microphones", *(f"d{n}" for n in range(1, 9))), "mm"
    ),
    **dict.fromkeys(("rotation", "flare"), "degree"),
    "itd": "µs",
    **dict.fromkeys(("ild", "lsd", "lsd_own_side", "level"), "dB"),
    **dict.fromkeys(("polar_error", "own_polar_error"), "degree"),
    **dict.fromkeys(("quadrant_errors", "own_quadrant_errors", "consistency"), "%"),
    "grey_residual": "grey levels of 255",
    "transform": "from mm to the scan's unit",
    "head/vertices": SCAN_UNIT,
    "cameras": "azimuth degree, elevation degree, distance mm, field of view degree",
}
_SURFACE_UNITS = {
    "frequencies": "Hz",
    "flux": "1/mm²",
    "pressure": "1/mm",
    "vertices": "mm",
    "head": "mm",
    "left": "mm",
    "right": "mm",
}
_LENGTHS = ("hausdorff", "mean", "median", "rms", "chamfer", "a_to_b", "b_to_a")
_STATISTICS = ("mean", "sd", "min", "q1", "median", "q3", "max", "difference")


def metric_units(name: str) -> str:
    """Of a table's column of numbers. A figure for one ear of two has the unit of their mean."""
    name = name.removesuffix("_left").removesuffix("_right")
    return "mm" if name.endswith(_LENGTHS) else _UNITS.get(name, "1")


def units_in(batch: Batch, name: str) -> str:
    """Of one of a batch's datasets."""
    values = batch.rows[name] if name in batch.rows else np.asarray(batch.shared[name])
    if values.dtype.kind in "USO":
        return "text"
    if batch.kind == "surface":
        return _SURFACE_UNITS.get(name.rpartition("/")[2], "1")
    if batch.kind == "table" and name in _STATISTICS and "metric" in batch.rows:
        found = {metric_units(str(metric)) for metric in set(batch.rows["metric"]) if metric}
        return found.pop() if len(found) == 1 else METRIC_UNIT
    if batch.kind == "table":
        return metric_units(name)
    return SCAN_UNIT if name == "vertices" and "transform" in batch.rows else _UNITS.get(name, "1")


def check_kind(source: str, kind: object, version: object) -> str:
    if kind is None or version is None:
        raise PinnaError(
            f"{source} is HDF5, but lacks the attributes `kind` and `format_version`, so pinna did not write it"
            " or did not finish it; give the output of a pinna command"
        )
    if not isinstance(version, int | np.integer) or version > FORMAT_VERSION:
        raise PinnaError(f"{source} has format version {version}, and this pinna reads {FORMAT_VERSION}; upgrade pinna")
    if not isinstance(kind, str) or kind not in MAKERS:
        raise PinnaError(f"{source} is of the unknown kind {kind!r}: it is damaged, or from a newer pinna; upgrade")
    return kind


def check_layout(source: str, kind: str, shapes: dict[str, tuple[int, ...]]) -> None:
    """Refuse missing datasets, rows of unequal length and oversized pictures, before any is read."""
    for name in _REQUIRED[kind]:
        if not shapes.get(name):
            raise PinnaError(f"{source} lacks the dataset '{name}'; make it again with `pinna {MAKERS[kind]}`")
    for name, shape in shapes.items():
        fits = is_shared(kind, name) or shape[:1] == shapes["id"]
        if name in PICTURES:
            fits = fits and len(shape) == 4 and shape[2] == shape[3] <= MAX_SIZE and shape == shapes["image"]
            fits = fits and shapes["cameras"] == (shape[1], 4) and shape[1] <= 25
        if not fits or (name == "id" and (len(shape) > 1 or shape[0] > parameters.MAX_EARS)):
            raise PinnaError(f"'{name}' in {source} has the wrong shape {shape}; make the file again")


def is_shared(kind: str, name: str) -> bool:
    return name != "id" if kind in ("network", "surface") else name in SHARED


def checked(batch: Batch) -> Batch:
    """The batch with text ids, and all 144 parameters in the rig's order, or an error."""
    rows, shared = {**batch.rows, "id": batch.rows["id"].astype(str)}, dict(batch.shared)
    try:
        for name in PARAMETER_ROWS:
            if name in rows:
                rows[name] = parameters.complete(rows[name], np.ravel(batch.shared.get("names", [])).tolist())
                parameters.check(rows[name], rows["id"])
                shared["names"] = np.array(parameters.NAMES)
        if "cameras" in shared:
            check_cameras(shared["cameras"])
        if "head/vertices" in shared:
            check_mesh(shared["head/vertices"][None], shared.get("head/faces", np.empty(0)))
        if batch.kind == "meshes":
            check_mesh(rows["vertices"], shared["faces"])
        if "transform" in rows and (
            rows["transform"].shape[1:] != (4, 4) or not (np.linalg.det(rows["transform"]) > 0).all()
        ):
            raise PinnaError("a transform is no 4 × 4 rotation with a scale; run `pinna fit` again")
        if "microphones" in rows and not (
            rows["microphones"].shape[1:] == (2, 3) and np.isfinite(rows["microphones"]).all()
        ):
            raise PinnaError("the microphones are not two points; run `pinna head` again")
        if "head/axes" in shared and not _is_rotation(shared["head/axes"]):
            raise PinnaError("the head's axes are no rotation; run `pinna fit` again")
        if not all(np.isfinite(rows[name]).all() for name in DETAIL_ROWS if name in rows):
            raise PinnaError("the detail holds NaN; run `pinna fit` again")
        if "split" in rows and not np.isin(rows["split"], SPLITS).all():
            raise PinnaError(f"a split is none of {', '.join(SPLITS)}; run `pinna pack` again")
    except PinnaError as error:
        raise PinnaError(f"{batch.source}: {error}") from None
    return replace(batch, rows=rows, shared=shared)


def _is_rotation(axes: np.ndarray) -> bool:
    return axes.shape == (3, 3) and axes.dtype.kind == "f" and np.allclose(axes @ axes.T, np.eye(3), atol=1e-6)


def check_cameras(positions: np.ndarray) -> None:
    low, high = (-720, -90, DEPTH_OFFSET, 1), (720, 90, 1000, 150)
    if (
        positions.shape[1:] != (4,)
        or positions.dtype.kind not in "fiu"
        or not ((positions >= low) & (positions <= high)).all()
    ):
        raise PinnaError("a camera's angles, distance or field of view are out of range; render the views again")


def check_faces(vertices: np.ndarray, faces: np.ndarray) -> None:
    """Refuse vertices (v, 3) and faces (f, 3) that do not fit each other. Compiled kernels trust the indices."""
    if vertices.ndim != 2 or vertices.shape[1] != 3 or not len(vertices) or vertices.dtype.kind not in "fiu":
        raise PinnaError("the mesh has no vertices of three coordinates; export it again")
    if faces.size and (faces.shape[1:] != (3,) or faces.dtype.kind not in "iu"):
        raise PinnaError("the mesh's faces are not rows of three whole numbers; give triangles")
    if faces.size and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise PinnaError(f"a face names a vertex that is not among the mesh's {len(vertices):,}; export it again")


def check_mesh(vertices: np.ndarray, faces: np.ndarray) -> None:
    """The same for the vertices (n, v, 3) of several shapes, which must also be finite and not too many."""
    check_faces(vertices[0] if vertices.ndim and len(vertices) else vertices, faces)
    if faces.shape[1:] != (3,):
        raise PinnaError("the mesh's faces are not rows of three whole numbers; give triangles")
    if max(len(faces), vertices.shape[1]) > MAX_FACES:
        raise PinnaError(f"the mesh has more than {MAX_FACES:,} faces or points; decimate it")
    if not -1e12 < vertices.min() <= vertices.max() < 1e12:
        raise PinnaError("a vertex is NaN or beyond 10¹²; remove it in a mesh editor")
