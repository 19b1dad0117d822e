"""All that lies between an image and a network's input. Training, testing, prediction and the side file follow it."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from data.images.framing import Framing, Interpolation
from data.images.input_layout import InputLayout, Part
from data.images.placement import Placement, Size
from data.images.scale import PIXEL_WHITES, Scale
from data.images.transforms import Transforms
from trainer.base.errors import InputError

_GIVE_FLAGS = (
    "Say what it did with --divisor, --mean and --std, which give (value / divisor - mean) / std, and with --resize if "
    "it crops. They go with --predict, --export, or --only-test --test-dir."
)


class UnknownTransformsError(InputError):
    """Images cannot be prepared as the user's own code prepared the training samples."""


class Intake(NamedTuple):
    """How some images reach the scale of the training data."""

    white: float
    """What to divide them by, after any `transforms`."""
    transforms: Transforms | None = None
    doubt: str | None = None
    """For a warning."""


@dataclass(frozen=True)
class Preprocessing:
    """An image is decoded, given any `transforms`, framed to `shape`, divided by its white, and normalised."""

    shape: tuple[int, ...]
    """(C, H, W) or (features,)."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    """These two are on the 0-1 scale: one value, or one per channel."""
    resize: int | None = None
    interpolation: Interpolation = "bilinear"
    scale: Scale = Scale()
    """That of the training data."""
    transforms: Transforms | None = None
    """Those of the user's data set, which files and arrays of bytes need too."""
    normalises_twice: bool = False
    """Whether the run's `mean` and `std` were applied to samples that the user's code had already normalised."""
    as_first_release: bool = False
    """Whether deep files are flattened to 8 bits, and augmentation takes any values to run from black to white."""
    stated_whites: dict[str, float] | None = None
    """What flags say that images of a type are to be divided by, in place of `transforms` and the check of scale."""
    letterboxes: bool = False
    """Whether the whole image is scaled to fit, and padded. If not, its centre fills the frame."""
    layout: InputLayout | None = None
    """Where a sample is several inputs, which reach the network as they are."""

    def __post_init__(self) -> None:
        if len(self.shape) not in (1, 3) or min(self.shape) < 1:
            raise InputError(f"The input shape {self.shape} is impossible. Give a positive --image-size.")
        channels = self.shape[0] if len(self.shape) == 3 else 1
        for flag, values in (("--mean", self.mean), ("--std", self.std)):
            if len(values) not in (1, channels) or not np.isfinite(values).all():
                raise InputError(
                    f"{flag} is {list(values)} for inputs with {channels} channel(s). "
                    "Give one number, or one per channel."
                )
        if min(self.std) <= 0:
            raise InputError(f"--std is {list(self.std)}. Give numbers above 0.")
        if self.resize and len(self.shape) == 1:
            raise InputError("--resize needs images, and the samples are flat vectors. Leave it out.")
        if self.resize and self.letterboxes:
            raise InputError("--resize is for a crop, and this task sees the whole picture. Give only --image-size.")
        if self.resize and self.resize < (side := min(self.shape[1:])):
            raise InputError(
                f"--resize {self.resize} leaves too little to crop {side} pixels from. Give {side} or more."
            )

    # From images to inputs

    def intake(self, found: Scale, shape: tuple[int, ...] | None, place: str, *, are_files: bool) -> Intake:
        """For images of this scale and shape, in `place`. Raises if they cannot be made like the training data."""
        if white := (self.stated_whites or {}).get(found.type):
            return Intake(white)
        trained, is_flat = self.scale, shape is not None and len(shape) == 1
        is_sample = not are_files and found.type == trained.type and (shape or ())[1:] == self.shape[1:]
        is_raw = (are_files or found.type in PIXEL_WHITES) and not (is_flat or is_sample)
        if is_raw and self.transforms:
            return self._through_transforms(self.transforms, found, place)

        white = trained.white if is_flat and found.type == trained.type != "floats" else trained.white_for(found)
        scaled = found.with_white(white)
        difference = f"{place} holds {found}, and the run was trained on {trained}"
        if trained.matches(scaled):
            doubt = f"This run was trained on your own floats. Images are only divided by {white:g}: check that suits."
            return Intake(white, doubt=doubt if is_raw and trained.prepared else None)
        if is_flat and trained.tolerates(scaled):
            return Intake(white)  # features differ widely from row to row
        if is_flat or trained.tolerates(scaled):
            return Intake(white, doubt=f"{difference}. Check that they are on one scale.")
        if is_raw and trained.prepared:
            raise UnknownTransformsError(f"{difference}, which your own code prepared. {_GIVE_FLAGS}")
        raise InputError(
            f"{difference}. Store both on one scale. When testing or predicting, --divisor can instead say what to "
            f"divide these by; the training data was divided by {trained.white:g}."
        )

    def _through_transforms(self, transforms: Transforms, found: Scale, place: str) -> Intake:
        if not transforms.is_known:
            raise UnknownTransformsError(
                f"This run's data set prepared its images by code that cannot be repeated for {place}. {_GIVE_FLAGS}"
            )
        if found.type != "8-bit":
            raise InputError(f"{place} holds {found}, and the transforms of this run's data set take 8-bit images.")
        return Intake(self.scale.white, transforms)

    def framing(self, draws: np.ndarray | None = None) -> Framing:
        return Framing(tuple(self.shape), draws, self.resize, self.interpolation)

    def letterbox(self, size: Size) -> Placement:
        return Placement.letterboxed(size, (self.shape[1], self.shape[2]))

    def window(self, placement: Placement) -> Framing:
        """For the part of an image that `placement` leaves in view."""
        shape = self.shape[0], *placement.covered_size
        return Framing(shape, interpolation=self.interpolation, region=placement.region)

    def prepare(self, read: Callable[[Framing], np.ndarray], size: tuple[int, ...], white: float) -> np.ndarray:
        """One input, without augmentation. `read` gives an image of `size` in a framing, as a batch of one."""
        if not self.letterboxes:
            return self.normalise(read(self.framing()), white)[0]
        if len(size) != 2:
            raise InputError("This run takes pictures, and not flat vectors.")
        placement = self.letterbox((size[0], size[1]))
        return placement.pad(self.normalise(read(self.window(placement)), white)[0])

    def normalise(self, pixels: np.ndarray, white: float) -> np.ndarray:
        """(pixels / white - mean) / std as contiguous float32, in place if `pixels` is that already."""
        mean, std = self._by_channel()
        inputs = np.ascontiguousarray(pixels, np.float32)
        inputs -= (mean * white).astype(np.float32)
        inputs *= (1 / (std * white)).astype(np.float32)
        return inputs

    def restore(self, inputs: np.ndarray) -> np.ndarray:
        """Normalised inputs back on the 0-1 scale."""
        mean, std = self._by_channel()
        return inputs * std.astype(np.float32) + mean.astype(np.float32)

    @property
    def black_and_white(self) -> tuple[float, float]:
        """For augmentation, on the 0-1 scale. Measurements have no white, and their zero may be far from them all."""
        if self.scale.is_ordinary or self.scale.prepared or self.as_first_release:
            return 0, 1
        return self.scale.floor or 0, math.inf

    def range_to_show(self, pixels: np.ndarray) -> tuple[float, float]:
        """What to show as black and as white in pictures of these restored pixels."""
        low, high = float(pixels.min()), float(pixels.max())
        return (min(low, 0), max(high, 1)) if self.scale.is_ordinary or low == high else (low, high)

    def _by_channel(self) -> list[np.ndarray]:
        return [np.reshape(values, (-1,) + (1,) * (len(self.shape) - 1)) for values in (self.mean, self.std)]

    # In a run's folder. What users can choose is among its settings; the rest, which the data decided, is a file.

    def encode(self) -> bytes:
        scale, found = self.scale, dict[str, Any](shape=self.shape)
        if self.as_first_release:  # its checkpoints hold the checksum of just these bytes
            found |= {"white": scale.white, "peak": scale.peak, "prepared": scale.prepared}
        else:
            transforms = self.transforms and asdict(self.transforms)
            found |= {"scale": asdict(scale), "transforms": transforms, "normalises_twice": self.normalises_twice}
        if self.layout:
            found["inputs"] = self.layout.parts
        return json.dumps(found).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Preprocessing":
        """The settings are left at values that change nothing, for the caller to replace."""
        try:
            found = json.loads(content)
            plain = cls(tuple(found["shape"]), (0,), (1,))
            if "scale" not in found:
                kind = {255: "8-bit", 65535: "16-bit"}.get(found["white"], "floats")
                scale = Scale(kind, found["white"], None, found["peak"], found["prepared"])  # type: ignore[arg-type]
                return replace(plain, scale=scale, as_first_release=True)
            if parts := tuple(Part(tuple(shape), kind) for shape, kind in found.get("inputs", ())):
                plain = replace(plain, layout=InputLayout(parts))
            saved = found["transforms"]
            transforms = saved and Transforms(**saved | {"steps": tuple(saved["steps"])})
            return replace(
                plain, scale=Scale(**found["scale"]), transforms=transforms, normalises_twice=found["normalises_twice"]
            )
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(
                "The run's description of its inputs, in fitted/, is damaged. Remove it, and --resume writes it again."
            ) from error
