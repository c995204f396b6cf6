"""Triangle meshes and point clouds. Nothing here knows of ears or files."""
