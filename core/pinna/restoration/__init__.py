"""Restores what a scanner cannot see of an ear. `python -m pinna.calibration` learns how."""
