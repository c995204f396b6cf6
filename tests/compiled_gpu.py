"""Compiles the CUDA kernels for an H100, which the simulator does not do. It needs the compiler, but no GPU."""

import sys
from types import SimpleNamespace

from numba import cuda, types

from pinna.views import cuda as kernels

for name, module in list(sys.modules.items()):  # numba would ask the driver what to compile inner functions for
    if name.startswith("numba.cuda") and "get_current_device" in vars(module):
        module.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))


def single(dimensions, kind=types.float32):
    return types.Array(kind, dimensions, "C")


def double(dimensions):
    return single(dimensions, types.float64)


keys, curves = (types.Tuple([single(1, types.int64)] * 2 + [double(dimensions)]) for dimensions in (2, 1))
signatures = {
    kernels._skin: (types.Tuple([double(2), keys, curves, double(2)]), double(2), double(4), single(3)),
    kernels._sum_normals: (single(3), single(2, types.int32), single(3)),
    kernels._project_vertices: (
        single(3),
        single(3),
        types.Tuple([single(3), single(1), single(2)]),
        types.int64,
        single(3),
    ),
    kernels._draw_faces: (single(3), single(2, types.int32), single(3, types.int32)),
    kernels._unpack: (single(1, types.int32), single(1, types.uint8), single(1, types.uint16)),
}
listings = [cuda.compile_ptx(kernel.py_func, signature, cc=(9, 0))[0] for kernel, signature in signatures.items()]
print(sum(".target sm_90" in listing for listing in listings), "kernels")
