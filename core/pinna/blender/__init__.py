"""Blender, in a process of its own. `session` and `rig` talk to it; the other modules run inside it."""
