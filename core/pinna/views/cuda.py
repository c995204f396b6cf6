"""Skinning and the z-buffer on a GPU, from the formulas that the CPU uses. Pictures stay there, as torch tensors.

Each kernel numbers its items, such as the faces of all pictures, and its threads stride over those numbers.
"""

import math
from typing import Any

import numpy as np
import torch
from numba import cuda, float32
from numba.extending import register_jitable

from pinna.data.cameras import Cameras
from pinna.data.meshes import check_mesh
from pinna.data.parameters import SHAPE
from pinna.errors import PinnaError
from pinna.geometry.mesh import check_faces
from pinna.gpu import SIMULATED, gpu, sent, why_no_numba_cuda
from pinna.rig.skinning import skinned
from pinna.rig.template import Template
from pinna.views.formulas import ScreenVertex, fragment, normal_component, project, unpack, view_of
from pinna.views.rasteriser import Pictures, check_cameras

_BLOCKS_AND_THREADS = (2, 1) if SIMULATED else (2048, 256)  # the simulator's threads of one block fight over its locks


@cuda.jit
def _skin(bound: tuple, amounts: np.ndarray, matrices: np.ndarray, vertices: np.ndarray) -> None:
    """Fill `vertices` (n, v, 3) by linear blend skinning."""
    ears, count, _ = vertices.shape
    for item in range(cuda.grid(1), ears * count, cuda.gridsize(1)):
        ear, vertex = divmod(item, count)
        point = vertices[ear, vertex]
        point[0], point[1], point[2] = skinned(bound, amounts[ear], matrices[ear], vertex)


@cuda.jit
def _sum_normals(vertices: np.ndarray, faces: np.ndarray, normals: np.ndarray) -> None:
    """Add each face's (b − a) × (c − a) to the `normals` (n, v, 3) of its corners."""
    for item in range(cuda.grid(1), len(vertices) * len(faces), cuda.gridsize(1)):
        ear, face = divmod(item, len(faces))
        for axis in range(3):
            component = normal_component(vertices[ear], faces[face, 0], faces[face, 1], faces[face, 2], axis)
            for corner in range(3):
                cuda.atomic.add(normals, (ear, faces[face, corner], axis), component)


@cuda.jit
def _project_vertices(vertices: np.ndarray, normals: np.ndarray, cameras: tuple, size: int, screen: np.ndarray) -> None:
    """Fill `screen` (n × views, v, 4) with each `ScreenVertex`."""
    matrices, focal, lamps = cameras
    pictures, count, _ = screen.shape
    for item in range(cuda.grid(1), pictures * count, cuda.gridsize(1)):
        picture, vertex = divmod(item, count)
        ear, camera = divmod(picture, len(matrices))
        point = vertices[ear, vertex, 0], vertices[ear, vertex, 1], vertices[ear, vertex, 2]
        normal = normals[ear, vertex, 0], normals[ear, vertex, 1], normals[ear, vertex, 2]
        view = view_of(matrices[camera], focal[camera], lamps[camera], size)
        numbers = screen[picture, vertex]
        numbers[0], numbers[1], numbers[2], numbers[3] = project(point, normal, view)


@register_jitable
def _screen_vertex(numbers: np.ndarray) -> ScreenVertex:
    return ScreenVertex(numbers[0], numbers[1], numbers[2], numbers[3])


@register_jitable
def _covered(a: float, b: float, c: float, size: int) -> tuple[int, int]:
    """The start and stop of the picture's columns or rows that three corners with these columns or rows can cover."""
    first = int(math.ceil(min(a, b, c)))  # noqa: RUF046, since CUDA rounds to a float
    last = int(math.floor(max(a, b, c)))  # noqa: RUF046
    return max(first, 0), min(last, size - 1) + 1


@cuda.jit
def _draw_faces(screen: np.ndarray, faces: np.ndarray, buffer: np.ndarray) -> None:
    """The depth test: each pixel of `buffer` (n × views, size, size) keeps the greatest fragment of any face."""
    size = buffer.shape[1]
    for item in range(cuda.grid(1), len(screen) * len(faces), cuda.gridsize(1)):
        picture, face = divmod(item, len(faces))
        a = _screen_vertex(screen[picture, faces[face, 0]])
        b = _screen_vertex(screen[picture, faces[face, 1]])
        c = _screen_vertex(screen[picture, faces[face, 2]])
        first_column, stop_column = _covered(a.column, b.column, c.column, size)
        first_row, stop_row = _covered(a.row, b.row, c.row, size)
        for row in range(first_row, stop_row):
            for column in range(first_column, stop_column):
                packed = fragment(float32(column), float32(row), a, b, c)
                if packed:
                    cuda.atomic.max(buffer, (picture, row, column), packed)


@cuda.jit
def _unpack(buffer: np.ndarray, image: np.ndarray, depth: np.ndarray) -> None:
    for pixel in range(cuda.grid(1), len(buffer), cuda.gridsize(1)):
        image[pixel], depth[pixel] = unpack(buffer[pixel])


def _for_numba(argument: Any) -> Any:
    """A kernel's argument, with each tensor in it as an array over the same memory."""
    if isinstance(argument, tuple):
        return tuple(map(_for_numba, argument))
    if not isinstance(argument, torch.Tensor):
        return argument
    return argument.numpy() if SIMULATED else cuda.as_cuda_array(argument)


class Renderer:
    """Draws many ears at a time on the current GPU."""

    def __init__(self) -> None:
        self._device = gpu()
        if obstacle := why_no_numba_cuda():
            raise PinnaError(f"{obstacle}; install it, or use `device='auto'`")
        self._skins: dict[Template, tuple] = {}  # each is uploaded once

    def _upload(self, array: Any, dtype: type | None = None) -> Any:
        """An array, or nested tuples of arrays, as tensors on the GPU. Unsigned indices become signed ones."""
        if isinstance(array, tuple):
            return tuple(self._upload(part, dtype) for part in array)
        if dtype is None and array.dtype == np.uint32:
            dtype = np.int64
        return sent(np.array(array, dtype), self._device)

    def _zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.zeros(shape, dtype=dtype, device=self._device)

    def _launch(self, kernel: Any, *arguments: Any) -> None:
        with cuda.gpus[self._device.index or 0]:  # each of the host's threads starts on the first GPU
            kernel[_BLOCKS_AND_THREADS](*_for_numba(arguments))

    def vertices(self, rig: Template, parameters: np.ndarray) -> torch.Tensor:
        """(n, v, 3) mm for parameters (n, 144). Only the shape keys' amounts and the joints' matrices are uploaded."""
        if rig not in self._skins:
            self._skins[rig] = self._upload(rig.skin.bound)
        amounts = self._upload(parameters[:, SHAPE])
        matrices = self._upload(rig.skeleton.matrices(parameters))
        vertices = self._zeros(len(parameters), len(rig.rest), 3)
        self._launch(_skin, self._skins[rig], amounts, matrices, vertices)
        return vertices

    def _vertex_normals(self, points: torch.Tensor, corners: torch.Tensor) -> torch.Tensor:
        normals = torch.zeros_like(points)
        self._launch(_sum_normals, points, corners, normals)
        normals /= normals.norm(dim=2, keepdim=True) + 1e-30
        return normals

    def draw(
        self, vertices: torch.Tensor | np.ndarray, faces: np.ndarray, cameras: Cameras, lamps: np.ndarray | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """What `rasterise` gives, for meshes (n, v, 3) that share their faces: (n, views, size, size) each."""
        lamps = cameras.lamps if lamps is None else lamps
        if isinstance(vertices, np.ndarray):
            check_mesh(vertices, faces)
        else:  # the indices need only the vertices' shape, so these stay on the GPU
            check_faces(np.empty(vertices.shape[1:]), faces)
        check_cameras(cameras, lamps)

        points = torch.as_tensor(vertices, dtype=torch.float32, device=self._device).contiguous()
        corners = self._upload(faces, np.int32)
        normals = self._vertex_normals(points, corners)
        ears, count, _ = points.shape
        size = cameras.size

        screen = self._zeros(ears * len(cameras), count, 4)
        uploaded_cameras = self._upload((cameras.matrices, cameras.focal, lamps), np.float32)
        self._launch(_project_vertices, points, normals, uploaded_cameras, size, screen)

        buffer = self._zeros(len(screen), size, size, dtype=torch.int32)
        self._launch(_draw_faces, screen, corners, buffer)

        image = self._zeros(ears, len(cameras), size, size, dtype=torch.uint8)
        depth = self._zeros(ears, len(cameras), size, size, dtype=torch.int16).view(torch.uint16)
        self._launch(_unpack, buffer.view(-1), image.view(-1), depth.view(-1))
        return image, depth

    def rasterise(
        self, vertices: np.ndarray, faces: np.ndarray, cameras: Cameras, lamps: np.ndarray | None = None
    ) -> Pictures:
        """As `pinna.rasterise`, for one mesh, with the pictures back on the host."""
        image, depth = self.draw(vertices[None], faces, cameras, lamps)
        return image[0].cpu().numpy(), depth[0].cpu().numpy()
