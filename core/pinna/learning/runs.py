"""A whole training run: from its options and its dataset to the stored network, with a checkpoint on the way.

torch takes seconds to import, so it is loaded only once the files have been checked.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from pinna.aliases import Note
from pinna.data.history import step
from pinna.data.network import StoredNetwork
from pinna.data.record import Records, batches_of
from pinna.data.views import Dataset
from pinna.errors import PinnaError, check_choice, ignore, warn
from pinna.files import store
from pinna.files.atomic import refuse_input, refuse_output
from pinna.files.hdf5 import Reader
from pinna.learning.checkpoints import checkpoint_of, renders_its_ears, run_to_resume
from pinna.learning.recipe import FLAW_OPTIONS, RENDERING_OPTIONS, Recipe
from pinna.learning.reports import TrainingReport
from pinna.parallel import rank_and_size
from pinna.rig.interface import Rig, matching_rig
from pinna.views.flaws import Flaws

if TYPE_CHECKING:
    from pinna.learning.training import Training

CHECKPOINT_SECONDS = 300  # within an epoch; this is about the most work that a crash can lose
CHECKPOINT_TIME_SHARE = 0.01  # an epoch's end is not saved if saving would then take more than this of the time

AnyDataset = str | Path | IO[bytes] | Records


def _flaw_options(flaws: Flaws | Mapping[str, float] | None) -> dict[str, float]:
    amounts = asdict(flaws) if isinstance(flaws, Flaws) else dict(flaws or {})
    for name in amounts:
        check_choice("flaw", name, FLAW_OPTIONS)
    return amounts


def _recipe(given: dict[str, Any], earlier: StoredNetwork | None) -> Recipe:
    """The given options, over those of the run that is resumed or else the architecture's defaults."""
    from pinna.learning.architectures import ARCHITECTURES, architecture

    if earlier:
        return Recipe.of(Recipe.from_json(str(earlier.recipe)).options() | given)
    if "arch" not in given:
        raise PinnaError(f"a new run needs its `arch`; choose from {', '.join(ARCHITECTURES)}")
    return Recipe.of({**architecture(given["arch"]).defaults, **given})


@contextmanager
def _opened(dataset: AnyDataset) -> Iterator[Reader]:
    """A reader of any of a dataset's rows. Records go to an unnamed temporary file, so that memory stays flat."""
    with ExitStack() as stack:
        if isinstance(dataset, str | Path):
            place: store.Place = dataset
        elif hasattr(dataset, "read"):
            _, processes = rank_and_size()
            if processes > 1:
                raise PinnaError("the processes of torchrun cannot share a pipe; give the dataset as a file")
            place = cast(IO[bytes], dataset)
        else:
            place = stack.enter_context(tempfile.TemporaryFile())
            store.write_into(place.fileno(), (record.require(Dataset) for record in batches_of(dataset)))
            place.seek(0)
        yield stack.enter_context(store.random_access(place))


class _Checkpointer:
    """Keeps a run's checkpoint fresh, if it has a file and this is the process that writes."""

    def __init__(self, training: Training, output: Path | None) -> None:
        self._training = training
        self._path = checkpoint_of(output) if output and training.group.is_first else None
        self._saved_at = time.monotonic()
        self._saving_seconds = 0.0

    def save_if_due(self, report: TrainingReport) -> None:
        ends_epoch = report.validation is not None
        interval = self._saving_seconds / CHECKPOINT_TIME_SHARE if ends_epoch else CHECKPOINT_SECONDS
        start = time.monotonic()
        if self._path and start - self._saved_at >= interval:
            store.write(self._path, self._training.checkpoint())
            self._saved_at = time.monotonic()
            self._saving_seconds = self._saved_at - start

    def save_on_stopping(self, note: Note) -> StoredNetwork:
        checkpoint = self._training.checkpoint()
        if self._path:
            store.write(self._path, checkpoint)
            note(f"stopped and saved {self._path}; add `resume=True` to continue")
        return checkpoint


def _run(
    training: Training, output: Path | None, note: Note, progress: Callable[[TrainingReport], object]
) -> StoredNetwork:
    """To the end, or until it is stopped."""
    checkpointer = _Checkpointer(training, output)
    try:
        progress(training.report())
        for report in training.steps():
            checkpointer.save_if_due(report)
            progress(report)
            if training.should_stop:
                checkpoint = checkpointer.save_on_stopping(note)
                training.group.barrier()  # torchrun kills the others once one has ended
                return checkpoint
    except KeyboardInterrupt:
        training.abandon_batch()
        checkpointer.save_on_stopping(note)
        raise
    network = training.result()
    if output and training.group.is_first:
        store.write(output, network)
        checkpoint_of(output).unlink(missing_ok=True)
    return network


def train(
    dataset: AnyDataset | None = None,
    arch: str | None = None,
    *,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    depth: bool | None = None,
    seed: int | None = None,
    ears: int | None = None,
    views: int | None = None,
    size: int | None = None,
    vary: Sequence[str] | None = None,
    spread: float | None = None,
    mixed: bool | None = None,
    flaws: Flaws | Mapping[str, float] | None = None,
    output: str | Path | None = None,
    resume: bool = False,
    force: bool = False,
    device: str = "auto",
    rig: Rig | None = None,
    note: Note = warn,
    progress: Callable[[TrainingReport], object] = ignore,
    stop: Callable[[], bool] | None = None,
    command: str | None = None,
) -> StoredNetwork:
    """Train a network to recover parameters from views, and return that of the epoch with the lowest validation loss.

    An option that is None gets the architecture's default, or on resuming the checkpoint's. Under torchrun, the
    processes share each batch and all return the network, and the first writes the files.

    - `dataset`: a path, a file open for reading bytes, or what `pack` gives. Without one, ears are rendered as it goes.
    - `arch`: "cnn-reg", "swin-xt" or "cascade".
    - `epochs`: 800 by default, and 12 for a cascade.
    - `batch_size`: the ears of one step, 32 by default.
    - `learning_rate`: at the start; 0.001 by default, and 0.01 for a cascade.
    - `depth`: False to learn from the grey images alone.
    - `seed`: of the first weights, the order of the ears and those that are rendered; 0 by default.
    - `ears`: with no dataset, the new ears of each epoch; 7200 by default, and 3600 for a cascade.
    - `views`: with no dataset, the cameras: 1, 3, 9 or by default 25.
    - `size`: with no dataset, the pixels along a view's side, 256 by default.
    - `vary`: with no dataset, the groups of parameters that vary, as for `sample`.
    - `spread`: with no dataset, the factor on their ranges, as for `sample`.
    - `mixed`: with no dataset, mix in the study's ears, fewer views and lesser flaws. Only a cascade can.
    - `flaws`: with no dataset, the views' `Flaws`, or some of their amounts by name.
    - `output`: the file to write. Until the end, NAME.checkpoint.h5 lies beside it, also after a KeyboardInterrupt.
    - `resume`: continue from that checkpoint, with its options and on its rig.
    - `force`: replace the output, and unless resuming also an unfinished run.
    - `device`: "auto", "cpu" or "cuda".
    - `rig`: your own rig, to render the ears with or as the one that made the dataset.
    - `note`: hears of a GPU that is passed over, of compiling, and of the checkpoint of a run that stops early.
    - `progress`: gets a `TrainingReport` before the first step, and then at least one for each batch.
    - `stop`: is asked after each report, as `threading.Event().is_set` could be. Once it is true, the run saves its
      checkpoint and returns that, whose `progress` is not None.
    - `command`: the command line to record in the network's history.
    """
    options = {
        "arch": arch,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "depth": depth,
        "seed": seed,
        "ears": ears,
        "views": views,
        "size": size,
        "vary": vary,
        "spread": spread,
        "mixed": mixed,
        **_flaw_options(flaws),
    }
    given = {name: value for name, value in options.items() if value is not None}
    for_rendering = [name for name in RENDERING_OPTIONS if name in given]
    if dataset is not None and for_rendering:
        raise PinnaError(f"the dataset decides `{for_rendering[0]}`; leave it out")

    earlier = None
    if output is not None:
        output = Path(output)
        inputs = [Path(dataset)] if isinstance(dataset, str | Path) else []
        refuse_output(output, force, inputs)
        refuse_input(checkpoint_of(output), inputs)
        earlier = run_to_resume(output, resume, force)
    elif resume:
        raise PinnaError("`resume` needs the `output` of the run to continue; name it")
    recipe = _recipe(given, earlier)
    if earlier and renders_its_ears(earlier):
        rig = matching_rig(earlier.rig, earlier.source, rig)

    from pinna.learning.examples import Examples, Rendered, Stored
    from pinna.learning.training import Training

    with ExitStack() as stack:
        if dataset is None:
            examples: Examples = Rendered(recipe, rig, device)
        else:
            examples = Stored(stack.enter_context(_opened(dataset)), recipe.depth)
        if rig:
            matching_rig(examples.rig, "the dataset", rig)
        history = (step(command, recipe.seed),) if command else ()
        training = Training(examples, recipe, device, history, rig, note, stop)
        if earlier:
            training.resume(earlier)
        with training.group.explaining_failure():
            return _run(training, output, note, progress)
