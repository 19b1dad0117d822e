"""From a request for samples to a batch of network inputs."""

from dataclasses import replace
from functools import partial

import numpy as np

from data.images.augmentation import MIXING, Augmentation, erase, flip, shift
from data.images.colouring import COLOURING, Draws, coloured
from data.images.framing import CROP_DRAWS, IMAGENET_CROP_DRAWS, Framing
from data.images.mixing import mixed
from data.images.placed import placed_input
from data.images.preprocessing import Preprocessing
from data.images.sets import ImageSet
from data.loader import Batch, BatchRequest
from data.randomness import sample_draws
from trainer.base.errors import InputError

_NO_AUGMENTATION = Augmentation()


class ImageBatches:
    """Makes "inputs", "labels" and "indices"; when mixing also "mixed_labels" and "mix", the weight of "labels"."""

    def __init__(
        self,
        images: ImageSet,
        preprocessing: Preprocessing,
        augmentation: Augmentation = _NO_AUGMENTATION,
        seed: int = 0,
    ) -> None:
        self.images = images
        self.preprocessing = preprocessing
        self.augmentation = augmentation
        self.seed = seed
        self._shape = tuple(preprocessing.shape)
        # Images that fill the frame as they are have nothing to lose to a crop, which takes a whole batch at a time.
        fills_frame = images.is_flat or (images.shape or ())[1:] == self._shape[1:]
        self._pads = preprocessing.letterboxes and not fills_frame
        self._check_kinds()
        images.read(np.arange(min(1, len(images))), Framing(self._shape))  # a misfit fails now, not during the run

    def __call__(self, request: BatchRequest) -> Batch:
        settings, labels, indices = self.augmentation, self.images.labels, request.indices[request.rows]
        inputs_of = partial(self._inputs, epoch=request.draws_epoch)
        known = {"labels": labels[indices], "indices": indices}
        if request.epoch >= settings.mixing_epochs or not any(kind in settings.kinds for kind in MIXING):
            return {"inputs": inputs_of(indices), **known}
        inputs, partners, mix = mixed(inputs_of, request, settings, self.seed)
        return {"inputs": inputs, **known, "mixed_labels": labels[partners], "mix": mix}

    def _check_kinds(self) -> None:
        kinds, scale, channels = self.augmentation.kinds, self.images.scale, self._shape[0]
        if len(self._shape) == 1 and (spatial := [kind for kind in kinds if kind != "mixup"]):
            raise InputError(
                f"'{spatial[0]}' needs images, and the samples are flat vectors. Use --augment none or mixup."
            )
        if "imagenet-crop" in kinds and "resized-crop" in kinds:
            raise InputError("--augment has both resized-crop and imagenet-crop. Keep one.")
        if "imagenet-crop" in kinds and self._pads:
            raise InputError("--augment imagenet-crop cuts pictures, which this run sees whole. Use resized-crop.")
        if "lighting" in kinds and channels != 3:
            raise InputError(f"--augment lighting needs colour images, and these have {channels} channel(s).")
        if "randaugment" in kinds and not (scale.type == "8-bit" and scale.white == 255 and channels in (1, 3)):
            raise InputError(
                f"--augment randaugment needs grey or colour images with values from 0 to 255, and these have "
                f"{channels} channel(s) of {scale}. Leave it out."
            )

    def _inputs(self, indices: np.ndarray, epoch: int) -> np.ndarray:
        def draws(kind: str, count: int) -> np.ndarray:
            return sample_draws(self.seed, kind, epoch, indices, count)

        inputs = (
            self._letterboxed(indices, epoch) if self._pads and len(indices) else self._cropped(indices, epoch, draws)
        )
        if "erase" in self.augmentation.kinds:
            erase(inputs, draws("erase", 5), self.augmentation.erase_probability)
        return inputs

    def _letterboxed(self, indices: np.ndarray, epoch: int) -> np.ndarray:
        place = partial(placed_input, self.images, self.preprocessing, self.augmentation, self.seed)
        return np.stack([place(index, epoch)[0] for index in indices.tolist()])

    def _cropped(self, indices: np.ndarray, epoch: int, draws: Draws) -> np.ndarray:
        settings, kinds = self.augmentation, self.augmentation.kinds
        framing = self.preprocessing.framing(draws("resized-crop", CROP_DRAWS) if "resized-crop" in kinds else None)
        if "imagenet-crop" in kinds:
            framing = replace(framing, draws=draws("imagenet-crop", IMAGENET_CROP_DRAWS), as_imagenet=True)
        pixels = self.images.read(indices, framing, self.seed, epoch)
        white = self.images.scale.white
        darkest, lightest = (limit * white for limit in self.preprocessing.black_and_white)
        is_moved = darkest != 0 and any(kind in kinds for kind in (*COLOURING, "crop"))  # these take 0 for black
        if is_moved:
            pixels = pixels - np.float32(darkest)
        pixels = coloured(pixels, settings, draws, white, lightest)
        if "crop" in kinds:
            pixels = shift(pixels, draws("crop", 2), settings.crop_padding)
        if is_moved:
            pixels += np.float32(darkest)
        if "flip" in kinds:
            flip(pixels, draws("flip", 1))
        return self.preprocessing.normalise(pixels, white)
