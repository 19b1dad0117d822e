"""Which cells of the anchor-free detector's pyramid learn which object."""

import numpy as np

from networks.models.detectors.detector import Objects, Size, weight_of

STRIDES = (32, 16, 8)
"""The side of a cell in pixels, for each level."""
USUAL_SIDE = 4
"""An object suits the level on which it is this many cells across."""
CELLS_PER_OBJECT = 9

_LEAST_SIDE = 1.5  # in cells: a thinner object counts as this wide, so that some cell's middle lies within it
_COST_OF_AN_OCTAVE = 0.15  # about that of lying 0.4 of the object's side away from its middle


class Cells:
    """Those of all levels in one frame, in the order of the network's outputs."""

    def __init__(self, frame: Size, class_count: int) -> None:
        levels = [np.mgrid[: frame[0] // stride, : frame[1] // stride].reshape(2, -1)[::-1].T for stride in STRIDES]
        self.strides = np.repeat(STRIDES, [len(level) for level in levels])[:, None]
        self.middles = (np.concatenate(levels) + 0.5) * self.strides
        self.class_count = class_count

    def targets(self, objects: Objects) -> dict[str, np.ndarray]:
        """For each cell, its object's box, and for each class 1 (an example), 0 (background) or -1 (left out)."""
        classes = np.zeros((len(self.middles), self.class_count), np.float32)
        for box, label in zip(objects.boxes[objects.unclear], objects.labels[objects.unclear], strict=True):
            classes[(self._distances(box) <= 0.5).all(axis=1), label] = -1

        clear_boxes, clear_labels = objects.boxes[~objects.unclear], objects.labels[~objects.unclear]
        owners = self._owners(clear_boxes)
        cells, numbers = list(owners), list(owners.values())
        classes[cells, clear_labels[numbers]] = 1
        boxes = np.tile(np.array([0, 0, 1, 1], np.float32), (len(classes), 1))  # an unused box needs an area too
        boxes[cells] = clear_boxes[numbers]
        return {"classes": classes, "boxes": boxes, "weight": weight_of(len(cells))}

    def _owners(self, boxes: np.ndarray) -> dict[int, int]:
        """The objects take turns to choose their best free cell, so that one does not crowd out another."""
        wishes, owners = [iter(self._suitable(box)) for box in boxes], dict[int, int]()
        for _ in range(CELLS_PER_OBJECT):
            for number, cells in enumerate(wishes):
                if (cell := next((cell for cell in cells if cell not in owners), None)) is not None:
                    owners[cell] = number
        return owners

    def _suitable(self, box: np.ndarray) -> list[int]:
        """The cells within `box` on the one or two levels that suit its size, from the best down."""
        ideal_stride = np.clip(np.sqrt(np.prod(box[2:] - box[:2])) / USUAL_SIDE, min(STRIDES), max(STRIDES))
        octaves, distances = np.log2(ideal_stride / self.strides[:, 0]), self._distances(box)
        cells = np.flatnonzero((distances <= 0.5).all(axis=1) & (np.abs(octaves) < 1))
        costs = np.square(distances[cells]).sum(axis=1) + _COST_OF_AN_OCTAVE * np.square(octaves[cells])
        return cells[costs.argsort(kind="stable")].tolist()

    def _distances(self, box: np.ndarray) -> np.ndarray:
        """From each cell's middle to the box's, across and down, as shares of the box's sides."""
        sides = np.maximum(box[2:] - box[:2], _LEAST_SIDE * self.strides)
        return np.abs(self.middles - (box[:2] + box[2:]) / 2) / sides
