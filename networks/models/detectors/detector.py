"""What every detector offers, and the one way from its outputs to boxes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from networks.structure import parameters
from trainer.base.mx import NDArray, NDArrays, mx

Size = tuple[int, int]
"""Height and width."""

LARGEST_LOG_SIZE = 10  # an untrained network's sizes must not overflow
CANDIDATES_PER_BOX = 4
_FEWEST_CANDIDATES = 400  # the best few may all be of one object


class Objects(NamedTuple):
    """Those of one picture. A box is xmin, ymin, xmax, ymax in the frame's pixels, and lies within the frame."""

    boxes: np.ndarray
    labels: np.ndarray
    unclear: np.ndarray
    """Whether each is neither a good example nor background, as a crowd is."""

    def padded(self, rows: int) -> tuple[NDArray, NDArray]:
        """The clear ones as GluonCV takes them: a batch of one picture's boxes and labels, filled up with -1."""
        table, clear = np.full((1, rows, 5), -1, np.float32), ~self.unclear
        table[0, : clear.sum()] = np.column_stack([self.boxes, self.labels])[clear]
        return mx.nd.array(table[..., :4], mx.cpu()), mx.nd.array(table[..., 4:], mx.cpu())


TargetMaker = Callable[[Objects], dict[str, np.ndarray]]
"""Gives one picture's targets, and among them the `weight` that it adds to the divisor of the loss."""


class Candidates(NamedTuple):
    """Every box that a network proposes, before any is chosen."""

    boxes: Any
    """(batch, places, 4), in the frame's pixels."""
    scores: Any
    """(batch, places, classes)."""
    rivals: Any = None
    """If only peaks count: for each score, the highest around it."""


class Detector(mx.gluon.HybridBlock):
    """It returns the same outputs in every mode.

    GluonCV's own blocks decode in inference only, so that no one graph could serve them. The detectors that stand in
    for them have the same layers and parameter names.
    """

    frame_multiple = 32
    """The sides of its inputs must be a multiple of this."""
    max_overlap: float
    """The IoU above which the weaker of two boxes of one class is suppressed."""
    class_count: int

    def backbone(self) -> list[str]:
        """The names of the parameters that come from a classifier."""
        raise NotImplementedError

    def target_maker(self, frame: Size, most_objects: int) -> TargetMaker:
        """It needs no weights, and may run in a loader process."""
        raise NotImplementedError

    def summed_loss(self, outputs: Sequence[NDArray], targets: NDArrays) -> NDArray:
        """The loss without its division, which must wait until all towers and ranks are known."""
        raise NotImplementedError

    def candidates(self, F: Any, outputs: Sequence[Any]) -> Candidates:
        raise NotImplementedError

    def changed_anchors(self) -> list[str]:
        """The constants that loaded weights have replaced. `target_maker` knows only the first values."""
        constants = {name: each for name, each in parameters(self).items() if isinstance(each, mx.gluon.Constant)}
        return [
            name
            for name, each in constants.items()
            if not np.allclose(each.list_data()[0].asnumpy(), each.value.asnumpy())
        ]

    def _within(self, scope: str) -> list[str]:
        return [name for name in parameters(self) if name.startswith(f"{scope}.")]


class Selection(NamedTuple):
    """Greedy suppression within each class, among the best candidates."""

    max_boxes: int
    max_overlap: float

    @property
    def considered(self) -> int:
        return max(CANDIDATES_PER_BOX * self.max_boxes, _FEWEST_CANDIDATES)

    def __call__(self, F: Any, candidates: Candidates, class_count: int) -> tuple[Any, Any, Any]:
        """Each picture's boxes, scores and labels, from the best down. The rows left over hold -1."""
        boxes, scores, rivals = candidates
        scores = F.flatten(scores if rivals is None else scores * (scores >= rivals))
        spare = F.tile(F.zeros_like(F.slice_axis(scores, axis=1, begin=0, end=1)), reps=(1, self.considered))
        scores, numbers = F.topk(F.concat(scores, spare, dim=1), k=self.considered, ret_typ="both")
        numbers = numbers * (scores > 0)  # a small frame has too few candidates, and the spare ones have no box
        labels = numbers % class_count
        places = F.round((numbers - labels) / class_count)
        pictures = F.broadcast_like(F.contrib.arange_like(places, axis=0).reshape((-1, 1)), places)
        boxes = F.gather_nd(boxes, F.stack(pictures, places))
        rows = F.concat(F.stack(labels, scores, axis=2), boxes, dim=2)
        rows = F.contrib.box_nms(rows, overlap_thresh=self.max_overlap, id_index=0, score_index=1, coord_start=2)

        def columns(begin: int, end: int) -> Any:
            return F.slice(rows, begin=(None, 0, begin), end=(None, self.max_boxes, end))

        return columns(2, 6), F.flatten(columns(1, 2)), F.cast(F.flatten(columns(0, 1)), "int32")


class Finder(mx.gluon.HybridBlock):
    """A detector with its decoding and suppression: from pictures to boxes, scores and labels."""

    def __init__(self, detector: Detector, selection: Selection) -> None:
        super().__init__(prefix="finder_")
        self.detector, self.selection = detector, selection

    def hybrid_forward(self, F: Any, pictures: Any) -> tuple[Any, Any, Any]:
        return self.selection(F, self.detector.candidates(F, self.detector(pictures)), self.detector.class_count)


def by_place(F: Any, maps: Any) -> Any:
    """From (batch, channels, height, width) to (batch, places, channels), row after row."""
    return F.transpose(maps, (0, 2, 3, 1)).reshape((0, -3, 0))


def grid_like(F: Any, maps: Any) -> Any:
    """Two channels, with the column and the row of each place in `maps`."""
    plane = F.zeros_like(F.slice_axis(maps, axis=1, begin=0, end=1))
    columns = F.broadcast_add(plane, F.contrib.arange_like(plane, axis=3).reshape((1, 1, 1, -1)))
    rows = F.broadcast_add(plane, F.contrib.arange_like(plane, axis=2).reshape((1, 1, -1, 1)))
    return F.concat(columns, rows, dim=1)


def corners(F: Any, centres: Any, sizes: Any) -> Any:
    return F.concat(centres - sizes / 2, centres + sizes / 2, dim=-1)


def weight_of(examples: int) -> np.ndarray:
    """A picture without objects counts as one, or a batch of such pictures would teach nothing."""
    return np.array(max(examples, 1), np.float32)
