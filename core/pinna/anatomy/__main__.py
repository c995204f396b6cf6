"""Builds a rig, and stores it under its digest beside the released ones."""

from pinna.anatomy.assemble import build_template
from pinna.rig.template import TEMPLATES

rig = build_template()
path = TEMPLATES / f"{rig.digest}.h5"
if not path.exists():
    rig.save(path)
print(f"the rig is {path}; to make new ears on it, set NEWEST_RIG in pinna/rig/template.py to {rig.digest}")
