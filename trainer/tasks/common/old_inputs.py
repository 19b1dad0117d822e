"""What is known and what is guessed about the inputs of weights that were trained elsewhere."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from data.images import ImageSet
from data.images.scale import FEW_UNITS, Scale
from data.labels import abridged
from networks.catalog import is_symbol_file
from networks.old_graphs.inputs import PixelScale
from networks.zoo_names import ZOO
from trainer.base.errors import InputError
from trainer.config import Config
from trainer.config.schema import SETTINGS
from trainer.tasks.common.old_model import OldModel
from trainer.tasks.common.side_files import side_file
from trainer.weights.published import published_inputs

log = logging.getLogger(__name__)

IMAGENET_SIDE = 224


def graph_inputs(config: Config, old: OldModel, images: ImageSet) -> tuple[int, ...]:
    """Small pictures are taken to be of the size that it was trained on, unless its layers rule that out."""
    settings = config.data
    if settings.channels and settings.image_size:
        return settings.channels, *settings.image_size
    own = images.shape[1:] if images.shape else (IMAGENET_SIDE,) * 2
    sizes = [own, (IMAGENET_SIDE,) * 2] if max(own) < IMAGENET_SIDE else [(IMAGENET_SIDE,) * 2, own]
    if settings.image_size:
        sizes = [settings.image_size]
    known = settings.channels or old.graph.channels
    rows = [(channels, *size) for size in sizes for channels in ([known] if known else [images.channels, 3, 1])]
    row = old.graph.likeliest_row(*rows)
    return row if row and len(row) == 3 else rows[0]


def graph_scale(config: Config, old: OldModel, images: ImageSet, shape: tuple[int, ...]) -> dict[str, Any]:
    """The --mean and --std that a graph's own first steps call for, if they call for any."""
    settings = config.data
    if config.network.continue_from or not (scale := old.graph.pixel_scale(shape)):
        return {}
    if images.scale.prepared:
        _check_prepared(old, scale, images.scale, min(settings.std, default=1))
        return {}
    factor = 255 / images.scale.white if images.scale.type == "8-bit" else 1  # --divisor changes the unit of both
    mean, std = (tuple(value * factor for value in values) for values in (scale.mean, scale.std))
    pairs = (settings.mean or mean, mean), (settings.std or std, std)
    if all(np.allclose(np.resize(given, 3), own, rtol=0.02) for given, own in pairs):
        log.info("%s gets its pixels as it expects them: %s.", old.network, scale.reason)
    elif scale.is_certain:
        cure = "Leave them out."
        if config.origin("data.mean") == "recipe":
            cure = f"The recipe has them: give --mean {_listed(mean)} --std {_listed(std)} in their place."
        raise InputError(f"{old.network} needs no --mean and --std, as {scale.reason}. {cure}")
    else:
        log.warning("The given mean and deviation may not suit %s, as %s.", old.network, scale.reason)
    return {"data.mean": mean, "data.std": std}


def _check_prepared(old: OldModel, expected: PixelScale, found: Scale, deviation: float) -> None:
    """A data set's floats are passed on as they are, which does not suit a graph that scales raw pixels itself."""
    if max(expected.std) * FEW_UNITS < 1 and found.peak / deviation < FEW_UNITS:
        problem = (
            f"{old.network} expects raw pixels, as {expected.reason}, and the data set gives {found}. "
            "Leave out its ToTensor and Normalize."
        )
        if expected.is_certain:
            raise InputError(problem)
        log.warning("%s", problem)


def _listed(values: Any) -> str:
    return ",".join(f"{value:g}" for value in np.ravel(values))


def assumed_inputs(config: Config, defaults: Mapping[str, Any]) -> list[str]:
    """Those of the `defaults` for a picture's preparation that apply, as flags."""
    keys = ["data.mean", "data.std", *([] if config.data.crop_ratio else ["data.resize"]), "data.image_size"]
    return [f"{SETTINGS[key].name} {_listed(defaults[key])}" for key in keys if key in defaults and not config[key]]


def assumptions(
    config: Config, old: OldModel, defaults: Mapping[str, Any], classes: list[str], crops: bool
) -> list[str]:
    """Published weights come with their preprocessing and classes; a file does not say."""
    is_graph = is_symbol_file(old.network)
    assumed = [] if published_inputs(old.network, config.network.pretrained) else assumed_inputs(config, defaults)
    if is_graph and assumed and "data.image_size" in defaults:
        scale = old.graph.pixel_scale((defaults["data.channels"], *defaults["data.image_size"]))
        if scale and scale.is_certain:
            assumed = [flag for flag in assumed if not flag.startswith(("--mean", "--std"))]
    is_cropped = crops or config.data.resize or config.data.crop_ratio or "data.resize" in defaults
    if not is_cropped and "data.image_size" in defaults and config.mode.tests and not side_file(config):
        assumed.append("no --resize, so that the whole picture is padded to fit")
    if classes and not config.data.classes and (config.mode.tests or is_graph):
        guess = old.class_guess if config.mode.tests and (is_graph or config.network.pretrained) else None
        if not (guess and guess.names == classes):
            assumed.append(f"--classes in the order {abridged(classes)}")
        elif guess.assumption:
            assumed.append(guess.assumption)
    return assumed


def with_stated_inputs(config: Config, old: OldModel) -> Config:
    """With no data to measure, only a graph or a name from the zoo gives a guess at the preprocessing any ground."""
    if is_symbol_file(old.network) or old.network in ZOO:
        return config
    if not (config.data.image_size and config.data.mean and config.data.std):
        raise InputError(
            f"Nothing shows how pictures were prepared for {old.network}. Give --image-size, and --mean and --std on a "
            "0-1 scale (for ToTensor alone, 0 and 1). For grey pictures, add --set data.channels=1."
        )
    return config.with_defaults({"data.channels": old.channels})
