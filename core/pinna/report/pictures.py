"""Shaded ears and contact sheets."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from pinna.data.cameras import DISTANCE_MM, Cameras, millimetres
from pinna.data.views import Views
from pinna.errors import PinnaError, printable
from pinna.files.atomic import new_file
from pinna.geometry.mesh import Mesh
from pinna.views.rasteriser import rasterise

TILE = 384
ANGLES = ((35, 0), (90, 0), (130, -25), (175, 0))  # front, side, from below and back
SKIN = np.array([250, 208, 184])


def error_colours(distances: np.ndarray, top: float) -> np.ndarray:
    """Colours (v, 3) from dark violet at 0 to yellow at `top`."""
    return colormaps["viridis"](distances / (top or 1), bytes=True)[:, :3]


def _as_specks(points: np.ndarray) -> Mesh:
    """A small tetrahedron at each point of a cloud that has been scaled to the size of an ear."""
    corners = 0.3 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    faces = np.arange(len(points))[:, None, None] * 4 + [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]]
    return Mesh((points[:, None] + corners).reshape(-1, 3), faces.reshape(-1, 3))


def portraits(mesh: Mesh, angles: Sequence[tuple[float, float]] = ANGLES) -> list[Image.Image]:
    """Any mesh or point cloud from some azimuths and elevations, centred and scaled to fill the picture."""
    centred = mesh.vertices - (mesh.vertices.min(0) + mesh.vertices.max(0)) / 2
    centred *= 40 / (np.linalg.norm(centred, axis=1).max() or 1)
    shape = Mesh(centred, mesh.faces) if len(mesh.faces) else _as_specks(centred)
    cameras = Cameras(np.array([(*angle, DISTANCE_MM, 24) for angle in angles]), 2 * TILE)
    tiles = []
    for grey, stored in zip(*rasterise(shape.vertices, shape.faces, cameras)):
        # Darkening whatever lies deeper than its surroundings stands in for the shadows that hollows would cast.
        seen, depth = stored > 0, np.nan_to_num(millimetres(stored))
        around = gaussian_filter(depth, 20) / (gaussian_filter(seen.astype(np.float32), 20) + 1e-6)
        light = (grey / 190).clip(0, 1) ** 0.8 * np.exp(-0.14 * (depth - around).clip(0, 6))
        tiles.append(
            Image.fromarray(np.where(seen[..., None], light[..., None] * SKIN, 255).astype(np.uint8)).reduce(2)
        )
    return tiles


def caption(tile: Image.Image, text: str, ink: str = "black") -> Image.Image:
    ImageDraw.Draw(tile).text((5, 3), printable(text), ink, font_size=13)
    return tile


def sheet(tiles: Sequence[Image.Image], columns: int) -> Image.Image:
    width, height = tiles[0].size
    columns = min(columns, len(tiles))
    picture = Image.new("RGB", (columns * width, -(-len(tiles) // columns) * height), "white")
    for index, tile in enumerate(tiles):
        picture.paste(tile, (index % columns * width, index // columns * height))
    return picture


def ear_sheet(ears: Sequence[tuple[str, Mesh]]) -> Image.Image:
    """One ear from four sides, or several from the side."""
    if len(ears) > 1:
        return sheet([caption(portraits(mesh, ANGLES[1:2])[0], name) for name, mesh in ears], 4)
    tiles = portraits(ears[0][1])
    caption(tiles[0], ears[0][0])
    return sheet(tiles, len(tiles))


def contact_sheet(views: Views) -> Image.Image:
    """The first ear's images, and beside them its depth maps, near in yellow and far in violet."""
    images = next(iter(views.image))
    layers = [np.repeat(images[..., None], 3, -1)]
    if views.depth is not None:
        depth = next(iter(views.depth)).astype(np.float32)
        near, far = np.percentile(depth[depth > 0], [0, 100]) if depth.any() else (0, 1)
        layers.append(
            error_colours((far - depth).ravel(), far - near).reshape(*depth.shape, 3) * (depth > 0)[..., None]
        )
    columns = int(np.ceil(np.sqrt(len(images)))) if len(images) > 3 else len(images)
    side = (min(800 // columns, 2 * TILE),) * 2
    resampling = Image.Resampling.NEAREST if images.shape[-1] < side[0] else Image.Resampling.LANCZOS
    labels = [f"az {azimuth:g}  el {elevation:g}" for azimuth, elevation in views.camera_positions[:, :2]]
    return sheet(
        [
            sheet(
                [caption(Image.fromarray(v).resize(side, resampling), text, "white") for v, text in zip(layer, labels)],
                columns,
            )
            for layer in layers
        ],
        2,
    )


def save(picture: Image.Image, path: Path) -> None:
    form = Image.registered_extensions().get(path.suffix.lower())
    if form not in ("PNG", "JPEG", "PDF"):
        raise PinnaError(f"cannot draw into {path.name}; end the name in .png, .jpg or .pdf")
    with new_file(path) as part:
        picture.save(part, form)
