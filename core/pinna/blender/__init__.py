"""Blender, in a process of its own. `session` talks to it; the other modules run inside it."""
