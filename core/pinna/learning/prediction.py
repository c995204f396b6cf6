"""From views to parameters."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pinna.errors import PinnaError
from pinna.files.batch import Batch, regroup
from pinna.learning.dataset import in_split
from pinna.learning.network import Network
from pinna.parallel import cores, ordered_map
from pinna.rig.interface import Rig, matching_rig
from pinna.rig.parameters import NAMES

_THREADS = 4  # that refine; each holds about 50 MB
_PIXELS = {"cpu": 1 << 16, "cuda": 1 << 20}  # of one view, over all ears that go through the network together


def _check(views: Batch, network: Network) -> None:
    cameras, trained = views.cameras, network.cameras
    if cameras != trained:
        raise PinnaError(
            f"network {network.name} was trained for other cameras ({trained}) than those of {views.source}"
            f" ({cameras}); render with --views {len(trained)} --size {trained.size}"
        )
    if views.rig and views.rig != network.rig:
        raise PinnaError(
            f"network {network.name} was trained for another rig ({network.rig}) than that of {views.source}"
            f" ({views.rig}); train on this rig, or render meshes instead of parameters"
        )
    if network.depth and "depth" not in views.rows:
        raise PinnaError(f"network {network.name} needs depth, which {views.source} lacks; train one with --no-depth")


def predict(
    batches: Iterable[Batch], network: Network, split: str | None = None, refine: bool = True, rig: Rig | None = None
) -> Iterator[Batch]:
    """Each ear's parameters. True values, where the views have them, are passed on as `target`.

    Where there is depth, the network's answer is refined against it and kept as `unrefined`.
    """
    together = max(_PIXELS[network.mean.device.type] // network.cameras.size**2, 1)

    def answers() -> Iterator[Batch]:
        for views in regroup(in_split((batch.require("views", "dataset") for batch in batches), split), together):
            _check(views, network)
            depth = np.asarray(views.rows["depth"]) if network.depth else None
            rows = {"id": views.rows["id"], "parameters": network.predict(np.asarray(views.rows["image"]), depth)}
            rows["network"] = np.full(len(views), network.name)
            if "parameters" in views.rows:
                rows["target"] = views.rows["parameters"]
            rows |= views.keep("depth") if refine else {}
            yield replace(views, kind="parameters", rows=rows, shared={"names": np.array(NAMES)}, rig=network.rig)

    def refined(ear: Batch) -> Batch:
        if "depth" not in ear.rows:
            return ear
        from pinna.fitting import refinement

        rows, free = dict(ear.rows), np.isin(np.arange(len(NAMES)), network.outputs)
        used, (depth,) = matching_rig(network.rig, f"network {network.name}", rig), rows.pop("depth")
        parameters, residual = refinement.refine(rows["parameters"][0], depth, network.cameras, free, used)
        better = {"parameters": parameters[None], "unrefined": rows["parameters"], "residual": np.array([residual])}
        return replace(ear, rows=rows | better)

    return regroup(ordered_map(refined, regroup(answers(), 1), min(cores(), _THREADS)) if refine else answers(), 32)
