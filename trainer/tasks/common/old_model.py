"""A model that was trained elsewhere, as the settings name it: its file of weights, its graph and its classes."""

import logging
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from data.labels import TASK_FLAGS, LabelKind, abridged, read_class_list
from networks.catalog import is_symbol_file
from networks.heads import head_names
from networks.models.zoo import gluoncv
from networks.old_graphs.graph import OldGraph
from networks.old_graphs.loading import read_graph
from networks.zoo_names import ZOO
from trainer.base.errors import InputError
from trainer.base.mx import mx
from trainer.base.user_code import FROM_PYTHON, is_reference, load_function
from trainer.config import Config
from trainer.tasks.common.side_files import exports_tags
from trainer.tasks.networks import build_network
from trainer.weights.matching import match_weights
from trainer.weights.published import (
    HUB_WEIGHTS,
    OWN_WEIGHTS,
    epochs_beside,
    network_for,
    prefix_of,
    weights_file,
)
from trainer.weights.readers import read_weights

log = logging.getLogger(__name__)

_CLASS_FILES = ("synset.txt", "classes.txt", "labels.txt")
CIFAR10_CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
_IMAGENET_CLASSES = 1000
_ANY_WIDTH = 3


class ClassGuess(NamedTuple):
    names: list[str]
    assumption: str | None
    """For the log. Published weights need none."""


class OldModel:
    def __init__(self, config: Config) -> None:
        """Nothing is read until it is asked for."""
        self.config, self._source = config, config.network.pretrained
        self.network = config.network.name or network_for(self._source or "")

    @cached_property
    def path(self) -> Path:
        """The file of its weights."""
        if not is_symbol_file(self.network) or self._source not in (None, OWN_WEIGHTS):
            return weights_file(self.network, self._source)
        epochs = epochs_beside(Path(self.network))
        wanted = self.config.mode.checkpoint_epoch if self.config.uses_weights_without_run else None
        listed = abridged([str(epoch) for epoch in epochs if epoch is not None])
        if wanted is not None:
            if wanted not in epochs:
                raise InputError(
                    f"{self.network} has no weights of epoch {wanted} beside it, only: {listed or 'none'}."
                )
            return epochs[wanted]
        path = weights_file(self.network, None)
        if len(epochs) > 1:
            log.warning("Taking %s, the last of the epochs %s. --pretrained FILE names another.", path.name, listed)
        return path

    @cached_property
    def graph(self) -> OldGraph:
        content, settings = read_graph(self.network), self.config.network
        OldGraph(content, self.network, settings.args, {})  # a damaged graph is the first thing to be told
        weights = {} if settings.continue_from else read_weights(self.path).arrays
        if any(array.dtype.name == "float16" for array in weights.values()):
            log.info("%s holds float16 weights. They are used as float32.", self.path)
        return OldGraph(content, self.network, settings.args, weights)

    @property
    def label_kind(self) -> LabelKind:
        """What a graph's ending or side file suggests that it has learnt. Other networks count as classifiers."""
        ending = self.graph.scores.ending if is_symbol_file(self.network) else None
        if (ending == "sigmoid" and self.graph.width > 1) or exports_tags(self.config):
            return "tags"
        return "amounts" if ending == "amounts" else "classes"

    @cached_property
    def width(self) -> int | None:
        """The number of its outputs, if the weights show it."""
        if is_symbol_file(self.network):
            return self.graph.width
        weights, settings = read_weights(self.path), self.config.network
        with suppress(InputError), mx.name.NameManager():  # the real network keeps the names that it would have had
            if is_reference(self.network):
                twin = load_function(self.network)(_ANY_WIDTH, **settings.args)
            else:
                twin = build_network(self.network, _ANY_WIDTH, settings.args)
            if isinstance(twin, mx.gluon.Block) and not weights.from_tensorflow:
                head, match = head_names(twin, _ANY_WIDTH)[0], match_weights(twin, weights, settings.name_map, [])
                return next((len(arrays[head]) for arrays in (match.arrays, match.misfits) if head in arrays), None)
        return None

    @property
    def channels(self) -> int:
        """Those of the first kernel in its file, if that is for grey or colour pictures."""
        kernels = (array.shape[1] for array in read_weights(self.path).arrays.values() if array.ndim == 4)
        return 1 if next(kernels, 3) == 1 else 3

    @cached_property
    def class_guess(self) -> ClassGuess | None:
        """The classes of published weights, of a list that lies beside the files, or of ImageNet."""
        if self.network == FROM_PYTHON or not (width := self.width):
            return None
        is_published = self.network in ZOO and self._source in (OWN_WEIGHTS, self.network, *HUB_WEIGHTS.values())
        if is_published and width == len(CIFAR10_CLASSES):
            return ClassGuess(CIFAR10_CLASSES, None)
        for path in () if is_published else self._class_files():
            try:
                if len(names := read_class_list(path)) == max(width, 2):  # one logit serves two classes
                    return ClassGuess(names, f"--classes {path}")
                log.warning("%s is not used: it names %d classes, and the weights score %d.", path, len(names), width)
            except InputError as error:
                log.warning("%s is not used: %s", path, error)
        if width == _IMAGENET_CLASSES:
            imagenet = gluoncv("data").ImageNet1kAttr()
            names = [f"{synset} {name}" for synset, name in zip(imagenet.synset, imagenet.classes, strict=True)]
            return ClassGuess(names, None if is_published else "--classes are ImageNet's, in the order of their ids")
        return None

    def output_names(self, kind: LabelKind) -> list[str]:
        """Those that nothing names go by their numbers."""
        if not self.width:
            raise InputError(
                f"{self.path} does not show how many classes it scores with {self.network}. "
                "Check --network, or name them with --classes FILE."
            )
        if kind == "amounts":
            return list(self.config["table.label"]) or [f"value_{number}" for number in range(self.width)]
        count = max(self.width, 2) if kind == "classes" else self.width
        return self.class_guess.names if self.class_guess else [str(number) for number in range(count)]

    def classifier_graph(self, shape: tuple[int, ...], kind: LabelKind) -> bytes:
        """For inputs of this shape and labels of this kind. The log says what was cut off."""
        content, (_, ending, cut) = self.graph.classifier(shape, kind), self.graph.scores
        if cut:
            log.info("%s is used up to its %d scores, without the %s above them.", self.network, self.width, cut)
        if self.config.mode.tests and ending != "unknown" and self.label_kind != kind:
            log.warning("%s ends in %s, which suggests %s.", self.network, cut, TASK_FLAGS[self.label_kind])
        return content

    def _class_files(self) -> list[Path]:
        """Those that are named after the model come first."""
        places = [Path(self.network), self.path] if is_symbol_file(self.network) else [self.path]
        own = [place.with_name(f"{prefix_of(place)}-{name}") for place in places for name in _CLASS_FILES]
        shared = [place.with_name(name) for place in places for name in _CLASS_FILES]
        return [path for path in dict.fromkeys([*own, *shared]) if path.is_file()]
