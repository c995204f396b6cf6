"""From views to parameters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pinna.aliases import Note
from pinna.data.ears import Predictions
from pinna.data.joining import regroup
from pinna.data.network import StoredNetwork
from pinna.data.record import Record, Records, batches_of
from pinna.data.views import Dataset, Views
from pinna.errors import PinnaError, warn
from pinna.learning.dataset import in_split
from pinna.learning.devices import choose_device, one_thread
from pinna.learning.model import Minibatch
from pinna.learning.network import Network
from pinna.learning.shipped import SHIPPED, read_network
from pinna.parallel import cores, ordered_map
from pinna.rig.interface import Rig, find_rig, matching_rig
from pinna.views.probes import probes_of

# An answer with a larger residual is poor. Real ears leave about half of these.
POOR_MM = 0.8
POOR_GREY_LEVELS = 40.0
_MAX_THREADS = 4  # each holds about 50 MB
_EARS_A_BATCH = 32  # of the result; fewer reach the next stage sooner, and more cost less to pass on
_POOR_EARS_NAMED = 3


def _check_views(views: Views, network: Network) -> None:
    trained = network.task.cameras
    if views.cameras != trained and not network.architecture.any_cameras:
        raise PinnaError(
            f"network {network.name} was trained for other cameras ({trained}) than those of {views.source}"
            f" ({views.cameras}); render with `views={len(trained)}` and `size={trained.size}`"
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


def _with_residuals(predictions: Predictions, ears: Minibatch, rig: Rig) -> Predictions:
    """With how far they lie from their depth views or, where there are none, from the images. NaN counts as poor."""
    probes = probes_of(rig)
    if ears.depth is None:
        grey_levels = probes.grey_residuals(predictions.parameters, ears.image, ears.cameras)
        return replace(predictions, grey_residual=grey_levels, poor=~(grey_levels <= POOR_GREY_LEVELS))
    residuals, _ = probes.residuals(predictions.parameters, ears.depth, ears.cameras)
    return replace(predictions, residual=residuals, poor=~(residuals <= POOR_MM))


class _Answered(NamedTuple):
    """A network's own answers, and the pictures that it gave them for."""

    predictions: Predictions
    ears: Minibatch


@dataclass(frozen=True)
class _Predictor:
    """The steps from views to predictions, and how they share the cores."""

    network: Network
    refine: bool
    rig: Rig | None  # the one that the caller gave

    def _minibatches(self, batches: Iterable[Views]) -> Iterator[Views]:
        """The views, in as many ears at a time as the architecture asks for."""
        architecture = self.network.architecture
        device = self.network.body.device
        if architecture.any_cameras:  # the cameras may then differ between batches, which cannot be joined
            for views in batches:
                yield from regroup([views], architecture.ears_at_once(views.cameras, device, self.refine))
        else:
            yield from regroup(batches, architecture.ears_at_once(self.network.task.cameras, device, self.refine))

    def _answer(self, views: Views) -> _Answered:
        _check_views(views, self.network)
        depth = None if views.depth is None else list(views.depth)  # unpacked once, for all that read it
        ears = Minibatch(views.cameras, views.image, depth)
        predictions = views.as_type(
            Predictions,
            rig=self.network.rig,
            parameters=self.network.predict(ears),
            detail=None,
            network=np.full(len(views), self.network.name),
            target=views.parameters,
            target_detail=views.detail,
        )
        return _Answered(predictions, ears)

    def _finish(self, answered: _Answered) -> Predictions:
        """Refine the answers, and judge them if their rig is at hand."""
        predictions, ears = answered
        if self.refine and ears.depth is not None:
            from pinna.fitting.refinement import refine

            own_rig = matching_rig(self.network.rig, f"network {self.network.name}", self.rig)
            answers = predictions.parameters
            refined = [refine(answer, depth, ears.cameras, own_rig) for answer, depth in zip(answers, ears.depth)]
            predictions = replace(predictions, parameters=np.array(refined), unrefined=answers)
        rig = find_rig(self.network.rig, self.rig)
        return predictions if rig is None else _with_residuals(predictions, ears, rig)

    def _on_one_thread(self, views: Views) -> Predictions:
        with one_thread():
            return self._finish(self._answer(views))

    def run(self, batches: Iterable[Views]) -> Iterator[Predictions]:
        threads = min(cores(), _MAX_THREADS)
        minibatches = self._minibatches(batches)
        if self.network.architecture.uses_all_cores:
            return ordered_map(self._finish, map(self._answer, minibatches), threads, ahead=threads)
        return ordered_map(self._on_one_thread, minibatches, threads)


def _noting_doubts(batches: Iterable[Predictions], refine: bool, note: Note) -> Iterator[Predictions]:
    """The batches. After the last, `note` hears of answers that could not be refined or are poor."""
    lacked_depth = False
    poor: list[str] = []
    for batch in batches:
        lacked_depth |= refine and batch.unrefined is None
        if batch.poor is not None:
            poor.extend(batch.id[batch.poor])
        yield batch
    if lacked_depth:
        note("did not refine, as there is no depth")
    if poor:
        named = ", ".join(poor[:_POOR_EARS_NAMED])
        if len(poor) > _POOR_EARS_NAMED:
            named += ", ..."
        note(f"flagged {len(poor):,} as POOR, far from the views ({named}); check frame and unit, or use `fit()`")


def _ready(network: Network | Record | str | Path, rig: Rig | None, device: str | None, note: Note) -> Network:
    """A network in any of its forms, on its device."""
    if isinstance(network, Network):
        return network if device is None else network.place(choose_device(device, note))
    stored = read_network(network) if isinstance(network, str | Path) else network.require(StoredNetwork)
    if rig:
        matching_rig(stored.rig, stored.source, rig)
    return Network.of(stored, rig).place(choose_device(device or "auto", note))


def predict(
    batches: Records,
    network: Network | Record | str | Path | None = None,
    split: str | None = None,
    refine: bool = True,
    rig: Rig | None = None,
    device: str | None = None,
    note: Note = warn,
) -> Iterator[Predictions]:
    """Recover each ear's parameters from its views, with a network.

    Each answer has its `residual` against the views in mm, and `poor` marks those that do not explain them. True
    parameters are passed on as `target`.

    - `batches`: views or a dataset.
    - `network`: a `Network`, what `train` gives, or the path of its file. None or "shipped" means pinna's own.
    - `split`: which ears of a dataset: "train", "validation", "test" or "all". The default is its test ears.
    - `refine`: whether to refine each answer against the depth views. The network's own is then kept as `unrefined`.
    - `rig`: the rig that the network was trained on, unless that is a built-in one.
    - `device`: "auto", "cpu" or "cuda". By default a `Network` stays where it is, and any other runs as with "auto".
    - `note`: hears of a GPU that is passed over and, after the last batch, of missing depth and poor answers.
    """
    ready = _ready(SHIPPED if network is None else network, rig, device, note)
    views = in_split((batch.require(Views, Dataset) for batch in batches_of(batches)), split)
    predictions = _Predictor(ready, refine, rig or ready.task.rig).run(views)
    return _noting_doubts(regroup(predictions, _EARS_A_BATCH), refine, note)
