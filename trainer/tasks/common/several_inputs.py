"""Networks that take several inputs. Each reaches them in the shape that the user's data set gave it."""

from dataclasses import replace
from typing import Any

from data.images import ImageData
from data.images.input_layout import InputLayout
from trainer.base.errors import InputError
from trainer.base.mx import Block, NDArray, mx
from trainer.base.seeding import generator
from trainer.base.user_code import FROM_PYTHON, is_reference
from trainer.config import Config
from trainer.config.schema import SETTINGS
from trainer.tasks.task import Exportable

_FOR_ONE_IMAGE = (
    "data.augment",
    "data.image_size",
    "data.channels",
    "data.resize",
    "data.crop_ratio",
    "data.divisor",
    "network.pretrained",
)


def check_settings(config: Config, data: ImageData) -> None:
    """Nothing says which of the inputs is an image, so no setting for images can apply."""
    if not (layout := next(iter(data.splits.values())).layout):
        return
    name = config.network.name or ""
    if not (name == FROM_PYTHON or is_reference(name)):
        raise InputError(
            f"Each sample has {layout}, before its label, and the built-in networks take one. "
            "Give --network FILE.py:FUNC, or samples of (image, label)."
        )
    given = [key for key in _FOR_ONE_IMAGE if config[key]]
    given += [key for key, neutral in (("data.mean", 0), ("data.std", 1)) if set(config[key]) - {neutral}]
    if given:
        raise InputError(
            f"{SETTINGS[given[0]].title} is for samples of one image, and these have {layout}. "
            "Leave it out: your data set and network must do that themselves."
        )


def run_network(network: Block, inputs: NDArray, layout: InputLayout | None) -> Any:
    if not layout:
        return network(inputs)
    parts = [
        mx.nd.slice_axis(inputs, axis=1, begin=start, end=end).reshape((len(inputs), *part.shape)).astype(part.type)
        for part, (start, end) in zip(layout.parts, layout.columns, strict=True)
    ]
    try:
        return network(*parts)
    except TypeError as error:
        if "argument" not in str(error):
            raise
        raise InputError(
            f"Each sample has {layout}, before its label, and the network cannot take them: {error}. "
            "Only the last part of a sample is its label."
        ) from error


def with_inputs_apart(exportable: Exportable, layout: InputLayout | None) -> Exportable:
    if not layout:
        return exportable
    # Whether an input is a measurement, an id or a length, a value from 1 up to 2 is valid.
    random = generator(0, "export")
    inputs = {
        name: random.uniform(1, 1.99, (2, *part.shape)).astype(part.type)
        for name, part in zip(layout.names, layout.parts, strict=True)
    }
    how = {"how": "Give each input as the run's data set gave it, in the same order."}
    return replace(exportable, inputs=inputs, about=exportable.about | {"preprocessing": how})
