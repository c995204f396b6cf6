"""The two kinds of binary PLY that trimesh lacks: faces with differing numbers of corners, and double precision."""

import struct
from typing import IO

import numpy as np

_CODES = {
    **dict(zip(("char", "uchar", "short", "ushort", "int", "uint", "float", "double"), "bBhHiIfd")),
    **dict(zip(("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"), "bBhHiIfd")),
}
_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}
Properties = dict[str, list[str]]  # by name: a number's type code, or those of a list's length and of its items


def _header(file: IO[bytes]) -> tuple[str, dict[str, tuple[int, Properties]]]:
    """The byte order, and each element's count and properties."""
    order, elements, properties = "", {}, Properties()
    for line in file:
        match line.decode(errors="replace").split():
            case ["format", name, _]:
                order = _ORDERS[name]
            case ["element", name, count]:
                properties = {}
                elements[name] = int(count), properties
            case ["property", "list", length, item, name]:
                properties[name] = [_CODES[length], _CODES[item]]
            case ["property", kind, name]:
                properties[name] = [_CODES[kind]]
            case ["end_header"]:
                return order, elements
    raise ValueError("the header does not end")


def _triangles(data: bytes, at: int, order: str, count: int, properties: Properties) -> tuple[np.ndarray, int]:
    """The polygons that start `at` this byte, each as a fan of triangles, and where they end."""
    layout = [
        (name in ("vertex_indices", "vertex_index"), struct.Struct(order + codes[0]), codes[1:])
        for name, codes in properties.items()
    ]
    corners: list[int] = []
    for _ in range(count if layout else 0):
        for is_polygon, first, item in layout:
            (length,) = first.unpack_from(data, at)
            at += first.size
            if item:
                items = struct.unpack_from(form := f"{order}{length}{item[0]}", data, at)
                at += struct.calcsize(form)
                for corner in range(2, length if is_polygon else 0):
                    corners += items[0], items[corner - 1], items[corner]
    return np.array(corners, np.int64).reshape(-1, 3), at


def read_polygons(file: IO[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and triangles, face by face."""
    order, elements = _header(file)
    data, at, found = file.read(), 0, {}
    for name, (count, properties) in elements.items():
        if any(len(codes) > 1 for codes in properties.values()):
            found[name], at = _triangles(data, at, order, count, properties)
        else:
            row = np.dtype([(key, order + codes[0]) for key, codes in properties.items()])
            found[name] = np.frombuffer(data, row, count, at)
            at += found[name].nbytes
    if data[at:].strip():
        raise ValueError("there is more than the header lists")
    return np.column_stack([found["vertex"][axis] for axis in "xyz"]).astype(float), found["face"].reshape(-1, 3)


def encode_doubles(vertices: np.ndarray, faces: np.ndarray, colours: np.ndarray | None) -> bytes:
    columns = dict(zip("xyz", vertices.T.astype("<f8")))
    if colours is not None:
        columns |= zip(("red", "green", "blue"), colours.T.astype("u1"))
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property {'double' if name in 'xyz' else 'uchar'} {name}" for name in columns),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    triangles = np.empty(len(faces), [("length", "u1"), ("corners", "<i4", 3)])
    triangles["length"], triangles["corners"] = 3, faces
    return "\n".join(header).encode() + np.rec.fromarrays(list(columns.values())).tobytes() + triangles.tobytes()
