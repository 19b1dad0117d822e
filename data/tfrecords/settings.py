"""What users can say about their records."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trainer.base.settings import setting

ValueType = Literal["uint8", "uint16", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]

# A resume compares what the keys lead to.
_key = functools.partial(setting, feature="images", may_change=True)


def _box_keys(keys: tuple[str, ...]) -> tuple[str, ...]:
    if len(keys) not in (0, 1, 4):
        raise ValueError("give the keys of xmin, ymin, xmax and ymax, or one key.")
    return keys


@dataclass(frozen=True)
class RecordSettings:
    """TFRecords"""

    image: str | None = _key(None, "the key of the image, or of a vector (default: recognised)")
    label: str | None = _key(None, "the key of the label, or of the boxes' classes (default: recognised)")
    shape: tuple[str, ...] = _key(
        (), "the shape of raw values, as numbers or keys, such as rows,cols,3 (default: recognised)"
    )
    dtype: ValueType | None = _key(None, "the type of raw bytes (default: uint8)")
    mask: str | None = _key(None, "the key of the mask (default: recognised)", feature="annotations")
    boxes: tuple[str, ...] = _key(
        (),
        "the keys of xmin, ymin, xmax and ymax, or one key with rows of ymin, xmin, ymax, xmax",
        feature="annotations",
        check=_box_keys,
    )

    def are_meant_by(self, path: Path) -> bool:
        """Whether records go ahead of other formats: only they have patterns and keys."""
        return self != RecordSettings() or not path.exists()
