"""Shaded ears and contact sheets."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import gaussian_filter

from pinna.data.cameras import DISTANCE_MM, Cameras, millimetres
from pinna.data.views import Views
from pinna.errors import PinnaError, printable
from pinna.files.atomic import new_file
from pinna.geometry.mesh import Mesh
from pinna.report.error_maps import error_colours
from pinna.views.rasteriser import rasterise

TILE = 384  # pixels a side
OVERSAMPLING = 2  # smooths the edges
SHEET_PIXELS = 800  # across the views of one ear
TITLE_PIXELS = 22
SIDE = 90, 0  # azimuth and elevation
ANGLES = (35, 0), SIDE, (130, -25), (175, 0)  # front, side, from below and back

# A shape is scaled to this radius, at which it just fills this field of view.
RADIUS_MM = 40
FIELD_OF_VIEW = 24
SPECK_MM = 0.3  # half the size of a cloud's points

# These were chosen by eye.
SKIN = np.array([250, 208, 184])
FULL_LIGHT = 190  # the grey level that gets the whole colour
GAMMA = 0.8
SURROUNDINGS_PIXELS = 20
DARKENING_PER_MM = 0.14
DARKEST_MM = 6


def _as_specks(points: np.ndarray) -> Mesh:
    """A small tetrahedron at each point of a cloud."""
    corners = SPECK_MM * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    faces = 4 * np.arange(len(points))[:, None, None] + [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]]
    return Mesh((points[:, None] + corners).reshape(-1, 3), faces.reshape(-1, 3))


def _shaded(grey: np.ndarray, stored_depth: np.ndarray) -> Image.Image:
    """Unsharp masking of the depth: what lies deeper than its surroundings is darker, as shadows would make it."""
    seen = stored_depth > 0
    depth = np.nan_to_num(millimetres(stored_depth))
    coverage = gaussian_filter(seen.astype(np.float32), SURROUNDINGS_PIXELS)
    surroundings = gaussian_filter(depth, SURROUNDINGS_PIXELS) / (coverage + 1e-6)
    shadow = np.exp(-DARKENING_PER_MM * (depth - surroundings).clip(0, DARKEST_MM))
    light = (grey / FULL_LIGHT).clip(0, 1) ** GAMMA * shadow
    colours = np.where(seen[..., None], light[..., None] * SKIN, 255)
    return Image.fromarray(colours.astype(np.uint8)).reduce(OVERSAMPLING)


def portraits(mesh: Mesh, angles: Sequence[tuple[float, float]] = ANGLES) -> list[Image.Image]:
    """Any mesh or point cloud from some azimuths and elevations, centred and scaled to fill the picture."""
    centred = mesh.vertices - (mesh.vertices.min(0) + mesh.vertices.max(0)) / 2
    centred *= RADIUS_MM / (np.linalg.norm(centred, axis=1).max() or 1)
    shape = Mesh(centred, mesh.faces) if len(mesh.faces) else _as_specks(centred)
    cameras = Cameras(np.array([(*angle, DISTANCE_MM, FIELD_OF_VIEW) for angle in angles]), OVERSAMPLING * TILE)
    images, depths = rasterise(shape.vertices, shape.faces, cameras)
    return list(map(_shaded, images, depths))


def caption(tile: Image.Image, text: str, ink: str = "black") -> Image.Image:
    ImageDraw.Draw(tile).text((5, 3), printable(text), ink, font_size=13)
    return tile


def titled(picture: Image.Image, text: str) -> Image.Image:
    """With a white strip above it, which holds the text."""
    return caption(ImageOps.expand(picture, (0, TITLE_PIXELS, 0, 0), "white"), text)


def sheet(tiles: Sequence[Image.Image], columns: int) -> Image.Image:
    width = max(tile.width for tile in tiles)
    height = max(tile.height for tile in tiles)
    columns = min(columns, len(tiles))
    picture = Image.new("RGB", (columns * width, math.ceil(len(tiles) / columns) * height), "white")
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        picture.paste(tile, (column * width, row * height))
    return picture


def ear_sheet(ears: Sequence[tuple[str, Mesh]]) -> Image.Image:
    """One ear from four sides, or several from the side."""
    if len(ears) > 1:
        return sheet([caption(portraits(mesh, [SIDE])[0], name) for name, mesh in ears], len(ANGLES))
    name, mesh = ears[0]
    tiles = portraits(mesh)
    caption(tiles[0], name)
    return sheet(tiles, len(tiles))


def _depth_colours(depth: np.ndarray) -> np.ndarray:
    """Near is yellow, far violet, and the background black."""
    seen = depth > 0
    near, far = np.percentile(depth[seen], [0, 100]) if seen.any() else (0, 1)
    return error_colours((far - depth).ravel(), far - near).reshape(*depth.shape, 3) * seen[..., None]


def _view_sheet(pictures: np.ndarray, cameras: Cameras) -> Image.Image:
    columns = math.ceil(math.sqrt(len(pictures))) if len(pictures) > 3 else len(pictures)
    side = min(SHEET_PIXELS // columns, 2 * TILE)
    resampling = Image.Resampling.NEAREST if cameras.size < side else Image.Resampling.LANCZOS
    tiles = []
    for picture, (azimuth, elevation, *_) in zip(pictures, cameras.positions):
        tile = Image.fromarray(picture).resize((side, side), resampling)
        tiles.append(caption(tile, f"az {azimuth:g}  el {elevation:g}", "white"))
    return sheet(tiles, columns)


def contact_sheet(views: Views) -> Image.Image:
    """The first ear's images, and beside them its depth maps."""
    layers = [np.repeat(next(iter(views.image))[..., None], 3, -1)]
    if views.depth is not None:
        layers.append(_depth_colours(next(iter(views.depth)).astype(np.float32)))
    return sheet([_view_sheet(layer, views.cameras) for layer in layers], len(layers))


def save(picture: Image.Image, path: Path) -> None:
    form = Image.registered_extensions().get(path.suffix.lower())
    if form not in ("PNG", "JPEG", "PDF"):
        raise PinnaError(f"cannot draw into {path.name}; end the name in .png, .jpg or .pdf")
    with new_file(path) as part:
        picture.save(part, form)
