"""The two kinds of binary PLY that trimesh lacks: faces with differing numbers of corners, and double precision."""

import struct
from typing import IO, NamedTuple

import numpy as np

# The codes of `struct` and numpy, for both of the names that each type has in PLY.
_CODES = {
    **dict(zip(("char", "uchar", "short", "ushort", "int", "uint", "float", "double"), "bBhHiIfd")),
    **dict(zip(("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"), "bBhHiIfd")),
}
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}
_POLYGON_NAMES = "vertex_indices", "vertex_index"


class _Property(NamedTuple):
    """A number or, if it has an `item_code`, a list whose length is that number."""

    code: str
    item_code: str | None = None


class _Element(NamedTuple):
    rows: int
    properties: dict[str, _Property]


def _header(file: IO[bytes]) -> tuple[str, dict[str, _Element]]:
    """The byte order, and the elements by name."""
    order = ""
    elements: dict[str, _Element] = {}
    properties: dict[str, _Property] = {}
    for line in file:
        match line.decode(errors="replace").split():
            case ["format", name, _]:
                order = _BYTE_ORDERS[name]
            case ["element", name, rows]:
                properties = {}
                elements[name] = _Element(int(rows), properties)
            case ["property", "list", length_type, item_type, name]:
                properties[name] = _Property(_CODES[length_type], _CODES[item_type])
            case ["property", number_type, name]:
                properties[name] = _Property(_CODES[number_type])
            case ["end_header"]:
                return order, elements
    raise ValueError("the header does not end")


def _triangles(data: bytes, offset: int, order: str, element: _Element) -> tuple[np.ndarray, int]:
    """The polygons of an element with lists, each as a fan of triangles, and the offset at which the element ends."""
    columns = [
        (struct.Struct(order + code), item_code, name in _POLYGON_NAMES)
        for name, (code, item_code) in element.properties.items()
    ]
    corners: list[int] = []
    for _ in range(element.rows):
        for number, item_code, is_polygon in columns:
            (length,) = number.unpack_from(data, offset)
            offset += number.size
            if item_code is None:
                continue
            list_format = f"{order}{length}{item_code}"
            items = struct.unpack_from(list_format, data, offset)
            offset += struct.calcsize(list_format)
            if is_polygon:
                for corner in range(2, length):
                    corners += items[0], items[corner - 1], items[corner]
    return np.array(corners, np.int64).reshape(-1, 3), offset


def read_polygons(file: IO[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (v, 3) and triangles (f, 3), read face by face."""
    order, elements = _header(file)
    data = file.read()
    offset = 0
    arrays = {}
    for name, element in elements.items():
        if any(each.item_code for each in element.properties.values()):
            arrays[name], offset = _triangles(data, offset, order, element)
        else:
            row_type = np.dtype([(key, order + each.code) for key, each in element.properties.items()])
            arrays[name] = np.frombuffer(data, row_type, element.rows, offset)
            offset += arrays[name].nbytes
    if data[offset:].strip():
        raise ValueError("there is more than the header lists")
    vertices = np.column_stack([arrays["vertex"][axis] for axis in "xyz"]).astype(float)
    return vertices, arrays["face"].reshape(-1, 3)


def encode_doubles(vertices: np.ndarray, faces: np.ndarray, colours: np.ndarray | None) -> bytes:
    """A file with vertices (v, 3) in double precision, faces (f, 3), and the vertices' colours from 0 to 255 if any."""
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
    vertex_rows = np.rec.fromarrays(list(columns.values()))
    face_rows = np.empty(len(faces), [("length", "u1"), ("corners", "<i4", 3)])
    face_rows["length"] = 3
    face_rows["corners"] = faces
    return "\n".join(header).encode() + vertex_rows.tobytes() + face_rows.tobytes()
