"""From what a network returns to logits in its frame, and from those to a mask of the picture's own size."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from data.images.placement import Placement
from networks.structure import main_output
from trainer.base.errors import InputError
from trainer.base.mx import Block, NDArray, mx
from trainer.metrics.exhibits import Colour


def checked_heads(outputs: Any, rows: int, classes: int) -> list[NDArray]:
    """The main output first, and then any auxiliary ones. One logit serves two classes."""
    heads = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    shapes = [getattr(head, "shape", type(head).__name__) for head in heads]
    valid = [(rows, classes), *([(rows, 1)] * (classes == 2))]
    if not heads or any(len(shape) != 4 or shape[:2] not in valid for shape in shapes):
        raise InputError(
            f"The network must return logits of (pictures, classes, height, width) = ({rows}, {classes}, ...), at any "
            f"size, or several such arrays with the main one first. It returned {', '.join(map(str, shapes))}."
        )
    return [mx.nd.concat(head.zeros_like(), head, dim=1) if head.shape[1] == 1 else head for head in heads]


def in_frame(F: Any, logits: Any, frame: Sequence[int]) -> Any:
    return F.contrib.BilinearResize2D(logits, height=frame[0], width=frame[1], align_corners=False)


class FramedLogits(mx.gluon.HybridBlock):
    """For an export: only the main output, with a logit for each class, at the size of the input."""

    def __init__(self, network: Block, frame: Sequence[int], has_one_logit: bool) -> None:
        super().__init__()
        self.network, self._frame, self._has_one_logit = network, frame, has_one_logit

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        logits = main_output(self.network(x))
        return in_frame(
            F, F.concat(F.zeros_like(logits), logits, dim=1) if self._has_one_logit else logits, self._frame
        )


def restored_mask(logits: np.ndarray, placement: Placement) -> np.ndarray:
    """The likeliest class of each of the picture's own pixels. One class at a time is held at that size."""
    best, mask = np.full(placement.size, -np.inf, np.float32), np.zeros(placement.size, np.uint8)
    for number, plane in enumerate(logits[(slice(None), *placement.covered)]):
        scores = np.asarray(Image.fromarray(plane).resize(placement.size[::-1], Image.Resampling.BILINEAR))
        mask[scores > best] = number
        np.maximum(best, scores, out=best)
    return mask


def palette_png(mask: np.ndarray, colours: Sequence[Colour]) -> bytes:
    image = Image.fromarray(mask)
    image.putpalette([part for colour in colours for part in colour])
    image.save(content := io.BytesIO(), "png")
    return content.getvalue()
