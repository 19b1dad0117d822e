"""The augmentations that change an image's values once it is framed, in their order."""

from collections.abc import Callable

import numpy as np

from data.images.augmentation import Augmentation, add_lighting, jitter_colour
from data.images.randaugment import rand_augment

Draws = Callable[[str, int], np.ndarray]
"""From a kind of augmentation and a count, that many uniform numbers for each row."""

COLOURING = ("randaugment", "colour", "lighting")


def coloured(pixels: np.ndarray, settings: Augmentation, draws: Draws, unit: float, white: float) -> np.ndarray:
    """Black is 0 in `pixels`, and `unit` stands for 1. No value is made lighter than `white`."""
    if "randaugment" in settings.kinds:
        pixels = rand_augment(
            pixels, draws("randaugment", 2 * settings.randaugment_count), settings.randaugment_magnitude
        )
    if "colour" in settings.kinds:
        pixels = jitter_colour(pixels, draws("colour", 3), settings.colour_strength, white)
    if "lighting" in settings.kinds:
        pixels = add_lighting(pixels, draws("lighting", 6), settings.lighting_strength, unit, white)
    return pixels
