"""Pictures of ears: cameras and the rasteriser."""
