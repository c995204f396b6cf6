# ruff: noqa
from pinna.files.mesh_reading import MILLIMETRES, mesh_batch, read_mesh, read_scan, without_missing
from pinna.files.mesh_writing import COLOURED, WRITABLE, encode, write_mesh, write_meshes
from pinna.files.names import MESH_FORMATS as READABLE
from pinna.files.names import FileNames, format_of
