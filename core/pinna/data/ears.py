"""Ears as parameters of a rig: drawn ones, and the answers of a network."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from pinna.data import parameters
from pinna.data.fields import TEXT, Layout
from pinna.data.record import DETAIL_ROWS, PARAMETER_ROWS, Record
from pinna.errors import PinnaError

SIDES = "left", "right"
OUTWARD = np.array([0.0, 1.0, 0.0])  # in the ear frame: from the head through a left ear


def check_shapes(ids: np.ndarray, rows: np.ndarray | None, detail: np.ndarray | None) -> None:
    """Refuse parameters beyond their limits, and detail that is not finite."""
    if rows is not None:
        parameters.check(rows, ids)
    if detail is not None and not np.isfinite(detail).all():
        raise PinnaError("the detail holds NaN; run `fit()` again")


@dataclass(frozen=True, kw_only=True, eq=False)
class Ears(Record):
    """Ears of a rig. Each is its `parameters`, plus a fit's `detail` on the rig's vertices if there is any.

    Both describe a left ear in the ear frame. Where `side` is "right", the ear is the mirror image of that.
    """

    kind = "parameters"
    contents = "ears' parameters"
    maker = "sample"

    parameters: Annotated[np.ndarray, PARAMETER_ROWS]
    detail: Annotated[np.ndarray | None, DETAIL_ROWS] = None
    side: Annotated[np.ndarray | None, Layout("n", TEXT)] = None

    def check(self) -> None:
        check_shapes(self.id, self.parameters, self.detail)


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictions(Ears):
    """Ears that a `network` has recovered from views.

    `target` and `target_detail` are the true ears, if they were known. `unrefined` is the network's own answer, if
    `parameters` were refined against depth. `residual` tells how far an answer lies from the depth views, or
    `grey_residual` from the images where there is no depth. `poor` marks the answers that do not explain their views.
    """

    network: Annotated[np.ndarray | None, Layout("n", TEXT)] = None
    target: Annotated[np.ndarray | None, PARAMETER_ROWS] = None
    target_detail: Annotated[np.ndarray | None, DETAIL_ROWS] = None
    unrefined: Annotated[np.ndarray | None, PARAMETER_ROWS] = None
    residual: Annotated[np.ndarray | None, Layout("n", "mm")] = None
    grey_residual: Annotated[np.ndarray | None, Layout("n", "grey levels of 255")] = None
    poor: Annotated[np.ndarray | None, Layout("n", "1")] = None

    def check(self) -> None:
        super().check()
        check_shapes(self.id, self.target, self.target_detail)
        check_shapes(self.id, self.unrefined, None)

    def true_ears(self) -> Ears | None:
        """The ears that were drawn, with their detail, if they are known."""
        if self.target is None:
            return None
        return self.as_type(Ears, parameters=self.target, detail=self.target_detail)

    def before_refinement(self) -> Predictions:
        """The network's own answers."""
        if self.unrefined is None:
            return self
        return replace(self, parameters=self.unrefined, unrefined=None)


def with_true_ears(record: Record, remedy: str) -> tuple[Predictions, Ears]:
    """Predictions and their true ears, or an error that ends in `remedy`."""
    ears = record.require(Ears)
    if not isinstance(ears, Predictions) or (true_ears := ears.true_ears()) is None:
        raise PinnaError(f"{record.source} has no true ears to compare with; {remedy}")
    return ears, true_ears
