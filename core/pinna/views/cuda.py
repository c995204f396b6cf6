"""Skinning and the z-buffer on a GPU, from the formulas that the CPU uses. Pictures stay there, as torch tensors."""

import math
from typing import Any

import numpy as np
import torch
from numba import cuda, float32

from pinna.data.cameras import Cameras
from pinna.data.parameters import SHAPE
from pinna.errors import PinnaError
from pinna.gpu import SIMULATED, gpu
from pinna.rig.skinning import skinned
from pinna.rig.template import Template
from pinna.views.formulas import across, developed, fragment, projected, view_of

_LAUNCH = (1, 2) if SIMULATED else (2048, 256)  # blocks and threads, which stride over the work


@cuda.jit
def _skin(bound: tuple, amounts: np.ndarray, matrices: np.ndarray, out: np.ndarray) -> None:
    for n in range(cuda.grid(1), out.shape[0] * out.shape[1], cuda.gridsize(1)):
        ear, v = n // out.shape[1], n % out.shape[1]
        out[ear, v, 0], out[ear, v, 1], out[ear, v, 2] = skinned(bound, amounts[ear], matrices[ear], v)


@cuda.jit
def _normals(vertices: np.ndarray, faces: np.ndarray, out: np.ndarray) -> None:
    for n in range(cuda.grid(1), len(vertices) * len(faces), cuda.gridsize(1)):
        ear, face = n // len(faces), n % len(faces)
        for axis in range(3):
            part = across(vertices[ear], faces[face, 0], faces[face, 1], faces[face, 2], axis)
            for corner in range(3):
                cuda.atomic.add(out, (ear, faces[face, corner], axis), part)


@cuda.jit
def _project(vertices: np.ndarray, normals: np.ndarray, cameras: tuple, size: int, out: np.ndarray) -> None:
    (matrices, focal, lamps), count = cameras, out.shape[1]
    for n in range(cuda.grid(1), out.shape[0] * count, cuda.gridsize(1)):
        picture, v = n // count, n % count
        p, q, view = vertices[picture // len(focal), v], normals[picture // len(focal), v], picture % len(focal)
        seen = projected(
            (p[0], p[1], p[2]), (q[0], q[1], q[2]), view_of(matrices[view], focal[view], lamps[view], size)
        )
        out[picture, v, 0], out[picture, v, 1], out[picture, v, 2], out[picture, v, 3] = seen


@cuda.jit
def _scan(screen: np.ndarray, faces: np.ndarray, buffer: np.ndarray) -> None:
    last = buffer.shape[1] - 1
    for n in range(cuda.grid(1), len(screen) * len(faces), cuda.gridsize(1)):
        picture, face = n // len(faces), n % len(faces)
        p, q, r = screen[picture, faces[face, 0]], screen[picture, faces[face, 1]], screen[picture, faces[face, 2]]
        a, b, c = (p[0], p[1], p[2], p[3]), (q[0], q[1], q[2], q[3]), (r[0], r[1], r[2], r[3])
        left, right = int(math.ceil(min(a[0], b[0], c[0]))), int(math.floor(max(a[0], b[0], c[0])))  # noqa: RUF046
        top, bottom = int(math.ceil(min(a[1], b[1], c[1]))), int(math.floor(max(a[1], b[1], c[1])))  # noqa: RUF046
        for y in range(max(top, 0), min(bottom, last) + 1):
            for x in range(max(left, 0), min(right, last) + 1):
                value = fragment(float32(x), float32(y), a, b, c)
                if value:
                    cuda.atomic.max(buffer, (picture, y, x), value)


@cuda.jit
def _develop(buffer: np.ndarray, image: np.ndarray, depth: np.ndarray) -> None:
    for n in range(cuda.grid(1), len(buffer), cuda.gridsize(1)):
        image[n], depth[n] = developed(buffer[n])


def _shared(argument: Any) -> Any:
    """A tensor as numba sees it, with no copy."""
    if isinstance(argument, tuple):
        return tuple(map(_shared, argument))
    if not isinstance(argument, torch.Tensor):
        return argument
    return argument.numpy() if SIMULATED else cuda.as_cuda_array(argument)


class Renderer:
    """Draws many ears at a time on the current GPU."""

    def __init__(self) -> None:
        self._device = gpu()
        if not cuda.is_available():
            raise PinnaError("numba finds no CUDA compiler; install the extra `cuda`, or use `device='cpu'`")
        self._bound: dict[Template, tuple] = {}

    def _sent(self, array: Any, dtype: type | None = None) -> Any:
        if isinstance(array, tuple):
            return tuple(
                self._sent(part, np.int64 if getattr(part, "dtype", None) == np.uint32 else dtype) for part in array
            )
        return torch.as_tensor(np.array(array, dtype), device=self._device)

    def _new(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.zeros(shape, dtype=dtype, device=self._device)

    def _launch(self, kernel: Any, *arguments: Any) -> None:
        with cuda.gpus[self._device.index or 0]:  # each thread starts on the first GPU
            kernel[_LAUNCH](*_shared(arguments))

    def vertices(self, rig: Template, parameters: np.ndarray) -> torch.Tensor:
        """(n, v, 3). Only the joints' matrices come from the host, 7 kB an ear."""
        if rig not in self._bound:
            self._bound[rig] = self._sent(rig.skin.bound)
        out, posed = (
            self._new(len(parameters), len(rig.rest), 3),
            (parameters[:, SHAPE], rig.skeleton.matrices(parameters)),
        )
        self._launch(_skin, self._bound[rig], *self._sent(posed), out)
        return out

    def draw(
        self, vertices: torch.Tensor | np.ndarray, faces: np.ndarray, cameras: Cameras, lamps: np.ndarray | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """What `rasterise` gives, for meshes (n, v, 3) that share their faces: (n, views, size, size) each."""
        points = torch.as_tensor(vertices, dtype=torch.float32, device=self._device).contiguous()
        corners, (ears, count, _), size = self._sent(faces, np.int32), points.shape, cameras.size
        self._launch(_normals, points, corners, normals := torch.zeros_like(points))
        normals /= normals.norm(dim=2, keepdim=True) + 1e-30
        standing = self._sent((cameras.matrices, cameras.focal, cameras.lamps if lamps is None else lamps), np.float32)
        self._launch(_project, points, normals, standing, size, screen := self._new(ears * len(cameras), count, 4))
        self._launch(_scan, screen, corners, buffer := self._new(len(screen), size, size, dtype=torch.int32))
        image, depth = (self._new(ears, len(cameras), size, size, dtype=kind) for kind in (torch.uint8, torch.int16))
        self._launch(_develop, buffer.view(-1), image.view(-1), depth.view(-1))
        return image, depth.view(torch.uint16)

    def pictures(
        self, vertices: np.ndarray, faces: np.ndarray, cameras: Cameras, lamps: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`rasterise` itself, with the pictures back on the host."""
        image, depth = self.draw(vertices[None], faces, cameras, lamps)
        return image[0].cpu().numpy(), depth[0].cpu().numpy()
