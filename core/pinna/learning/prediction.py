"""From views to parameters."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pinna.data.ears import Predictions
from pinna.data.joining import regroup
from pinna.data.record import Record
from pinna.data.views import Dataset, Views
from pinna.errors import PinnaError
from pinna.learning.body import Minibatch
from pinna.learning.dataset import in_split
from pinna.learning.devices import one_thread
from pinna.learning.network import Network
from pinna.parallel import cores, ordered_map
from pinna.rig.interface import Rig, find_rig, matching_rig
from pinna.views.probes import probes_of

POOR_MM, POOR_GREY = 0.8, 40.0  # real ears leave about half of these
_THREADS = 4  # each holds about 50 MB
_PIXELS = {"cpu": 1 << 16, "cuda": 1 << 20}  # of one view, over all ears that go through a stacked network together
_CASCADE_PIXELS = 16 << 20  # of all views


def _check(views: Views, network: Network) -> None:
    cameras, trained = views.cameras, network.task.cameras
    if cameras != trained and not network.body.any_cameras:
        raise PinnaError(
            f"network {network.name} was trained for other cameras ({trained}) than those of {views.source}"
            f" ({cameras}); render with `views={len(trained)}` and `size={trained.size}`"
        )
    if views.rig and views.rig != network.rig:
        raise PinnaError(
            f"network {network.name} was trained for another rig ({network.rig}) than that of {views.source}"
            f" ({views.rig}); train on this rig, or render meshes instead of parameters"
        )
    if network.task.depth and views.depth is None:
        raise PinnaError(
            f"network {network.name} needs depth, which {views.source} lacks; train one with `depth=False`"
        )


def _verdict(parameters: np.ndarray, ears: Minibatch, rig: Rig) -> dict[str, Any]:
    """How far ears lie from their views: from depth or, where there is none, from the images."""
    probes, cameras = probes_of(rig), ears.cameras
    if ears.depth is None:
        name, limit, residuals = "grey_residual", POOR_GREY, probes.grey_residuals(parameters, ears.image, cameras)
    else:
        name, limit, residuals = "residual", POOR_MM, probes.residuals(parameters, ears.depth, cameras)[0]
    return {name: residuals, "poor": ~(residuals <= limit)}


def _tasks(batches: Iterable[Views], network: Network, refine: bool) -> Iterator[Views]:
    """The views, in as many ears at a time as the network should take."""
    cameras = network.task.cameras
    if not network.body.any_cameras:
        return regroup(batches, max(_PIXELS[network.body.device.type] // cameras.size**2, 1))
    return (
        part
        for views in batches
        for part in regroup(
            [views], int(np.clip(_CASCADE_PIXELS // np.prod(views.image.shape[1:]), 1, 2 if refine else 64))
        )
    )


def predict(
    batches: Iterable[Record],
    network: Network | None = None,
    split: str | None = None,
    refine: bool = True,
    rig: Rig | None = None,
) -> Iterator[Predictions]:
    """Each ear's parameters, by the given or the shipped network. True values are passed on as `target`.

    Where there is depth, the network's answer is refined against it and kept as `unrefined`. Each answer has its
    `residual` against the views, and `poor` marks those that do not explain them.
    """
    used = network or Network.shipped()
    at_hand, alone = find_rig(used.rig, rig), not used.body.any_cameras

    def unpacked(views: Views) -> tuple[Views, Minibatch]:
        _check(views, used)
        depth = None if views.depth is None else list(views.depth)
        return views, Minibatch(views.cameras, views.image, depth)

    def answered(task: tuple[Views, Minibatch]) -> tuple[Views, Minibatch, np.ndarray]:
        return *task, used.predict(task[1])

    def finished(task: tuple[Views, Minibatch, np.ndarray]) -> Predictions:
        views, ears, answers = task
        predictions = views.as_type(
            Predictions,
            rig=used.rig,
            parameters=answers,
            detail=None,
            network=np.full(len(views), used.name),
            target=views.parameters,
            target_detail=views.detail,
        )
        if refine and ears.depth is not None:
            from pinna.fitting import refinement

            own = matching_rig(used.rig, f"network {used.name}", rig)
            better = [refinement.refine(*ear, ears.cameras, own) for ear in zip(answers, ears.depth)]
            predictions = replace(predictions, parameters=np.array(better), unrefined=answers)
        if at_hand:
            predictions = replace(predictions, **_verdict(predictions.parameters, ears, at_hand))
        return predictions

    tasks = _tasks(in_split((batch.require(Views, Dataset) for batch in batches), split), used, refine)
    threads = min(cores(), _THREADS)
    if alone:  # such a network keeps all cores busy by itself
        return regroup(ordered_map(finished, map(answered, map(unpacked, tasks)), threads, threads), 32)

    def whole(views: Views) -> Predictions:
        with one_thread():
            return finished(answered(unpacked(views)))

    return regroup(ordered_map(whole, tasks, threads), 32)
