"""Builds the stored rig from its anatomical description: `python -m pinna.anatomy`."""
