"""Starting from weights that were trained elsewhere: the inputs that they expect, and a recipe that suits them."""

import math
from typing import Any

from data.images import ImageSet
from networks.catalog import is_symbol_file
from networks.zoo_names import ZOO
from trainer.config import Config
from trainer.tasks.common.image_defaults import UNNORMALISED, measured_normalisation, preprocessing_defaults
from trainer.tasks.common.old_inputs import graph_inputs, graph_scale
from trainer.tasks.common.old_model import OldModel
from trainer.weights.published import (
    HUB_WEIGHTS,
    PublishedInputs,
    published_inputs,
    usual_inputs,
)

_SMALLEST_PHOTO = 128
_EPOCHS, _FEWEST_STEPS = 4, 90
# Adam moves a weight by about its rate in a step. The head has far to go in few steps; the backbone has not.
_HEAD_RATE, _BACKBONE_RATE = 0.005, 0.0001
_HUB_HEAD_RATE = 0.02  # at the usual rate, a head on timm's ResNets is still far from fitted when a short run ends


def is_fine_tuned(config: Config) -> bool:
    return bool(config.network.pretrained) or is_symbol_file(config.network.name or "")


def fine_tuning_defaults(config: Config, old: OldModel, images: ImageSet, crops: bool) -> dict[str, Any]:
    network = old.network
    published = published_inputs(network, config.network.pretrained)
    defaults = _input_defaults(
        config.replace({"network.name": network}), old, images, published or usual_inputs(network)
    )
    if not crops:
        defaults.pop("data.resize", None)
    if config.mode.tests:
        return {"network.name": network} | defaults
    batch_size = 16 if len(images) < 1000 else 32
    is_photo = min(defaults.get("data.image_size") or (0,)) >= _SMALLEST_PHOTO
    if defaults.get("data.channels") == 3 and not images.scale.prepared and (is_photo or network in ZOO):
        defaults["data.augment"] = ("resized-crop" if is_photo else "crop", "flip")
    return {
        "network.name": network,
        **defaults,
        "data.batch_size": batch_size,
        "run.epochs": max(_EPOCHS, math.ceil(_FEWEST_STEPS / math.ceil(len(images) / batch_size))),
        **fine_tuning_rates(config, _HUB_HEAD_RATE if network in HUB_WEIGHTS else _HEAD_RATE),
        "schedule.name": "cosine",
    }


def fine_tuning_rates(config: Config, head_rate: float, backbone_rate: float = _BACKBONE_RATE) -> dict[str, Any]:
    backbone = {} if config.network.freeze_backbone else {"network.backbone_lr_scale": backbone_rate / head_rate}
    return backbone | {"optimizer.lr": head_rate}


def _input_defaults(config: Config, old: OldModel, images: ImageSet, published: PublishedInputs) -> dict[str, Any]:
    network = config.network.name or ""
    if images.is_flat:
        return preprocessing_defaults(config, images) | (UNNORMALISED if is_symbol_file(network) else {})
    size: tuple[int, ...]
    if network in ZOO:
        channels, size = config.data.channels or 3, (ZOO[network].designed,) * 2
    elif is_symbol_file(network):
        row = graph_inputs(config, old, images)
        channels, size = config.data.channels or row[0], row[1:]
    else:
        return preprocessing_defaults(config, images)
    size = config.data.image_size or size
    # Photos are scored on their centre, as ImageNet's are; small or ready-cut images have no margin to lose.
    has_margin = min(size) >= _SMALLEST_PHOTO and not (images.shape and min(images.shape[1:]) <= min(size))
    normalisation: dict[str, Any] = UNNORMALISED
    if not (images.scale.prepared or images.scale.is_ordinary or config.data.mean or config.mode.tests):
        normalisation = measured_normalisation(images, (channels, *size))  # a photo's would leave them all but flat
    elif channels == 3 and not images.scale.prepared:
        normalisation = {"data.mean": published.mean, "data.std": published.std}
    if is_symbol_file(network):
        normalisation = graph_scale(config, old, images, (channels, *size)) or normalisation
    return {
        "data.channels": channels,
        "data.image_size": size,
        "data.resize": published.short_side(min(size)) if has_margin else min(size),
        "data.interpolation": "bicubic" if published.interpolation == "bicubic" else "bilinear",
        **normalisation,
    }
