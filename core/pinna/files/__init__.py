"""Reading and writing: the HDF5 store and stream, meshes and tables."""
