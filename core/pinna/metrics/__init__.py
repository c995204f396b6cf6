"""Geometric distances and their statistics."""
