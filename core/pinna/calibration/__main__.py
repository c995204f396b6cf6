"""usage: python -m pinna.calibration PEOPLE WORK [PERSON]...

PEOPLE is a folder with NAME_left.ply, NAME_right.ply and NAME.sofa for each person. Each PERSON is left out. WORK keeps
every step, so the same line continues after an interruption. It gets the restorer all.h5, and for cross-validation
without-NAME.h5.
"""

import sys
from pathlib import Path

from pinna.calibration.rounds import calibrate
from pinna.errors import PinnaError

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        calibrate(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:], lambda line: print(line, flush=True))
    except PinnaError as error:
        sys.exit(str(error))
