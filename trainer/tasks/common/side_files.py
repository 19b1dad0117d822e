"""The settings that a graph of our own --export brings with it, in its side file."""

import json
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from data.images import ImageSet
from trainer.config import Config

log = logging.getLogger(__name__)


def side_file(config: Config) -> Path | None:
    path = Path((config.network.name or "").removesuffix("-symbol.json") + "-about.json")
    return path if path.is_file() else None


def exports_tags(config: Config) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return bool((path := side_file(config)) and json.loads(path.read_bytes())["probabilities"] == "sigmoid(logits)")
    return False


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
    if not (path := side_file(config)):
        return config
    try:
        known = settings(about := json.loads(path.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return config
    if known := {key: value for key, value in known.items() if key not in config.given}:
        log.info("Taken from %s: %s", path, ", ".join(known))
        if guesses := about.get("assumed"):
            log.warning("%s was itself written with guesses: %s.", path, guesses)
    return config.completed(known)
