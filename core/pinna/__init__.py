"""Parametric outer ears, their HRTFs, and sound metrics. Each command of pinna is one function here.

Lengths are in mm and angles in degrees; +x is front, +y left and +z up. The library never prints or exits. Bad input
raises `PinnaError`. What a function assumed, repaired or left out comes as a `PinnaWarning`, unless you give it a
`note` to call with that text instead. Names load on first use, and torch only for networks.

## The function of each command

`sample`, `render`, `pack`, `train`, `predict`, `mesh`, `head`, `hrtf`, `hrtf_distance`, `listen`, `texture`,
`sensitivity`, `stats` and `cat` have their commands' names. `read` takes what the commands read.

| Command | Function | For a single one in memory |
|---|---|---|
| `fit` | `fit_scans` | `fit` |
| `measure` | `measurements` | `measure` |
| `distance` | `score` | `distance` |
| `sound-distance` | `compare_sounds` | `sound_distance` |
| `show` | `describe`, `draw` | |
| `table` | `write_parameters` | |
| `rig` | `parameter_table`, `write_rig` | |

## From a drawn ear to its prediction

Stages take `Records`, which is one typed record or an iterable of them. They give theirs batch by batch, so memory
stays flat. A record has a field for each dataset of its file. Like a `Batch`, it also shows them by name: `rows` has an
entry for each ear, and `shared` serves them all.

```python
import numpy as np

import pinna

rig, parameters = pinna.template(), pinna.DEFAULT.copy()
parameters[pinna.NAMES.index("helix_up.start.location.y")] = 2
ear = pinna.Mesh(rig.vertices(parameters), rig.faces)
print(pinna.distance(ear, pinna.Mesh(rig.rest, rig.faces))["hausdorff"])

pinna.write("views.h5", pinna.render(pinna.sample(4, seed=1), pinna.Cameras.standard(views=9, size=128)))
(answers,) = pinna.predict(pinna.read("views.h5"))
print(np.abs(answers.parameters - answers.target).mean())
pinna.write_table("summary.csv", pinna.stats(pinna.score(answers)).summary)
```

## From an ear to sound

```python
head = pinna.head([pinna.parameter_batch(["mine"], parameters[None])], width=150)
hrtf = pinna.hrtf(head, pinna.Settings(highest=2000))  # low, to be quick
pinna.write_sofa("mine.sofa", hrtf)

rain = pinna.texture("pops", {"rate": 0.9}, seed=1)
left, gain = pinna.listen(hrtf, rain, path=[(90, 0)])
right, _ = pinna.listen(hrtf, rain, path=[(-90, 0)], gain=gain)
figures = pinna.sound_distance(left, right, pinna.Metrics(["l2"]))
print(figures["level"], figures["l2"])
```
"""

import lazy_loader

from pinna.caching import ensure_cache

ensure_cache()

# The public names are those in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
