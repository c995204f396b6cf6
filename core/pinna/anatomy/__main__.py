from pinna.anatomy.assemble import build_template
from pinna.rig.template import ASSET

build_template().save(ASSET)
