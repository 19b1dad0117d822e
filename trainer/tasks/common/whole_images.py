"""Tags and amounts may depend on any part of an image, so by default none of it is cropped away."""

import math
from typing import Any

from data.images import ImageSet
from trainer.tasks.common.fine_tuning import fine_tuning_rates, is_fine_tuned
from trainer.tasks.common.image_defaults import median_size, scaled_to_area
from trainer.tasks.common.labelled_images import LabelledImageTask
from trainer.weights.published import HUB_WEIGHTS

_SIDE_MULTIPLE = 16
_HEAD_RATE = 0.003  # a classifier's would throw amounts about by more than their whole spread
_HUB_BACKBONE_RATE = 0.001  # to count, or to see small things, is further from ImageNet's task than other classes are


class WholeImageTask(LabelledImageTask):
    crops_by_default = False

    @property
    def letterboxes(self) -> bool:
        """With --resize or --crop-ratio, the user has asked for a centre crop."""
        settings = self.config.data
        return bool(settings.image_size) and not (settings.resize or settings.crop_ratio)

    def safe_augmentation(self, usual: tuple[str, ...]) -> tuple[str, ...]:
        """Those of a classifier's `usual` kinds that leave the labels true."""
        raise NotImplementedError

    def defaults(self, images: ImageSet) -> dict[str, Any]:
        defaults = super().defaults(images)
        if is_fine_tuned(self.config) and not self.config.mode.tests:
            backbone_rate = [_HUB_BACKBONE_RATE] if defaults["network.name"] in HUB_WEIGHTS else []
            defaults |= fine_tuning_rates(self.config, _HEAD_RATE, *backbone_rate)
        if kinds := self.safe_augmentation(defaults.pop("data.augment", ())):
            defaults["data.augment"] = kinds
        if not (size := self.config.data.image_size or defaults.get("data.image_size")):
            return defaults
        if images.transforms and images.transforms.geometry:  # the user's own code has framed them
            defaults["data.resize"] = min(size)
        elif not self.config.data.image_size and size != (images.shape or ())[1:] and _takes_any_shape(defaults):
            defaults["data.image_size"] = scaled_to_area(median_size(images), math.prod(size), _SIDE_MULTIPLE)
        return defaults


def _takes_any_shape(defaults: dict[str, Any]) -> bool:
    """Some of the zoo's networks end in a pooling of a fixed size."""
    return defaults["network.name"].startswith(("resnet", "mobilenet", "cnn", "mlp"))
