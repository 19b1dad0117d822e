"""Starting from weights that were trained elsewhere: the inputs that they expect, and a recipe that suits them."""

import json
import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from data.images import ImageSet
from data.labels import abridged
from networks.catalog import is_symbol_file
from networks.models.symbols import first_kernel, read_graph
from networks.zoo_names import ZOO
from trainer.config import Config
from trainer.config.schema import SETTINGS
from trainer.tasks.common.image_defaults import UNNORMALISED, measured_normalisation, preprocessing_defaults
from trainer.weights.published import (
    HUB_WEIGHTS,
    PublishedInputs,
    network_for,
    published_inputs,
    usual_inputs,
    weights_file,
)
from trainer.weights.readers import read_weights

log = logging.getLogger(__name__)

_IMAGENET_SIDE = 224
_SMALLEST_PHOTO = 128
_EPOCHS, _FEWEST_STEPS = 4, 90
# Adam moves a weight by about its rate in a step. The head has far to go in few steps; the backbone has not.
_HEAD_RATE, _BACKBONE_RATE = 0.005, 0.0001
_HUB_HEAD_RATE = 0.02  # at the usual rate, a head on timm's ResNets is still far from fitted when a short run ends


def is_fine_tuned(config: Config) -> bool:
    return bool(config.network.pretrained) or is_symbol_file(config.network.name or "")


def with_exported_classes(config: Config) -> Config:
    """A graph that --export wrote has its classes and preprocessing in a side file, so nothing need be assumed."""
    return _taken_from_side_file(config, lambda about: {"data.classes": about["classes"]} if config.mode.tests else {})


def with_exported_preprocessing(config: Config, images: ImageSet) -> Config:
    def settings(about: Mapping[str, Any]) -> dict[str, Any]:
        steps = about["preprocessing"]
        if "gluon_transforms" in steps and images.scale.prepared:  # the user's data set has applied them again
            return {}
        known = {"data.mean": steps["mean"], "data.std": steps["std"]}
        if (divisor := steps.get("divisors", {}).get(images.scale.type, images.scale.white)) != images.scale.white:
            known["data.divisor"] = divisor
        if len(steps["shape"]) == 3 and not config.data.image_size:
            channels, *size = steps["shape"]
            known |= {"data.channels": channels, "data.image_size": size}
            if "letterbox" not in steps:
                known["data.resize"] = steps["resize_short_side"] or min(size)
            known["data.interpolation"] = "bicubic" if "bicubic" in steps["interpolation"] else "bilinear"
            if "gluon_transforms" in steps["interpolation"]:
                log.warning("The graph was trained on images that Gluon's transforms resized. Ours differ a little.")
        return known

    return _taken_from_side_file(config, settings)


def _taken_from_side_file(config: Config, settings: Callable[[Mapping[str, Any]], dict[str, Any]]) -> Config:
    path = Path((config.network.name or "").removesuffix("-symbol.json") + "-about.json")
    try:
        known = settings(json.loads(path.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return config
    if known := {key: value for key, value in known.items() if key not in config.given}:
        log.info("Taken from %s: %s", path, ", ".join(known))
    return config.completed(known)


def fine_tuning_defaults(config: Config, images: ImageSet, classes: list[str], crops: bool) -> dict[str, Any]:
    network = config.network.name or network_for(config.network.pretrained or "")
    published = published_inputs(network, config.network.pretrained)
    defaults = _input_defaults(config.replace({"network.name": network}), images, published or usual_inputs(network))
    if not crops:
        defaults.pop("data.resize", None)
    if not published:
        _say_what_is_assumed(config, network, defaults, classes)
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


def _input_defaults(config: Config, images: ImageSet, published: PublishedInputs) -> dict[str, Any]:
    network = config.network.name or ""
    if images.is_flat:
        return preprocessing_defaults(config, images) | (UNNORMALISED if is_symbol_file(network) else {})
    size: tuple[int, ...]
    if network in ZOO:
        channels, size = config.data.channels or 3, (ZOO[network].designed,) * 2
    elif is_symbol_file(network):
        channels = config.data.channels or _graph_channels(config) or images.channels
        is_small = images.shape and max(images.shape[1:]) < _IMAGENET_SIDE
        size = images.shape[1:] if images.shape and is_small else (_IMAGENET_SIDE,) * 2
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
    return {
        "data.channels": channels,
        "data.image_size": size,
        "data.resize": published.short_side(min(size)) if has_margin else min(size),
        "data.interpolation": "bicubic" if published.interpolation == "bicubic" else "bilinear",
        **normalisation,
    }


def _graph_channels(config: Config) -> int | None:
    network = config.network.name or ""
    kernel = first_kernel(read_graph(network), network)
    weight = read_weights(weights_file(network, config.network.pretrained)).arrays.get(kernel) if kernel else None
    return None if weight is None else weight.shape[1]


def _say_what_is_assumed(config: Config, network: str, defaults: Mapping[str, Any], classes: list[str]) -> None:
    """Published weights come with their preprocessing; a file does not say."""
    keys = [key for key in ("data.mean", "data.std", "data.resize", "data.image_size") if key in defaults]
    assumed = [
        f"--{SETTINGS[key].spec.flag} {','.join(map(str, np.ravel(defaults[key])))}" for key in keys if not config[key]
    ]
    if classes and not config.data.classes and (config.mode.tests or is_symbol_file(network)):
        assumed.append(f"--classes in the order {abridged(classes)}")
    if assumed:
        log.warning(
            "Assumed for these weights: %s. If they were trained otherwise, give those flags.", "; ".join(assumed)
        )
