"""Sound textures, distances between sounds, and how these follow a control or an ear."""
