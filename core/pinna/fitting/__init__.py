"""Registration of the rig to scans and to depth views."""
