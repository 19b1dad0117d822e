"""Predicting with weights that were trained elsewhere, and exporting them, with no run."""

import logging
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from data.images import Prepared, Preprocessing, read_inputs
from networks.catalog import graph_named_by, is_symbol_file
from networks.initializers import build_initializer
from networks.preparation import check_network, initialize
from networks.structure import arrays_in, eager, parameters
from networks.tuning import tune
from trainer.base.arrays import error_text
from trainer.base.errors import InputError
from trainer.base.mx import mx
from trainer.base.run_folder import holds_run
from trainer.base.seeding import derived_seed, seed_python
from trainer.base.user_code import is_reference
from trainer.checkpoints.checkpoint import PARAMS
from trainer.checkpoints.fitted import Fitted
from trainer.config import Config
from trainer.config.checks import check_all_used
from trainer.deploy.loading import TrainedRun, load_weights
from trainer.distributed.devices import select_contexts, select_threads, turns_at_cores
from trainer.tasks import SPECS, spec_for_labels
from trainer.tasks.common.images import ImageTask
from trainer.tasks.common.old_model import OldModel
from trainer.tasks.selection import open_task
from trainer.tasks.standard import build_task

log = logging.getLogger(__name__)

_PICTURES_LOOKED_AT = 32
_OTHER_DATA = (
    "Without a run, only networks for images predict and export: other data needs the vocabulary or the scales that "
    "its run has kept. Give that run's --experiment-dir."
)


def as_test(config: Config) -> Config:
    """The settings of an --only-test of the same weights, so that all three modes prepare a picture alike."""
    settings = config.network
    source = settings.pretrained or settings.init_from
    if settings.pretrained and settings.init_from:
        raise InputError("Give the weights by --pretrained or by --init-from, not both.")
    is_ours = source and (Path(source).is_dir() or Path(source).name == PARAMS)
    if source and is_ours and (run := next(filter(holds_run, [Path(source), *Path(source).parents[:3]]), None)):
        raise InputError(f"These weights belong to a run, which knows their inputs. Give --experiment-dir {run}.")
    name = settings.name or graph_named_by(source or "")
    values: dict[str, Any] = dict.fromkeys(["mode.predict", "mode.export", "network.init_from"])
    values["mode.only_test"] = True
    values |= {"network.pretrained": source} if source else {}
    if name and is_symbol_file(name):
        values["network.name"] = str(Path(name).expanduser().absolute())
    return config.replace(values)


class ModelWithoutRun(TrainedRun):
    """It predicts and exports as a run does. Its `checkpoint` is the file of weights."""

    task: ImageTask

    def __init__(self, old: OldModel, inputs: Path | None = None) -> None:
        """`inputs` are those to predict, whose size is a hint at the network's."""
        config = old.config
        self.context = select_contexts(config.devices)[0]
        self._turns = turns_at_cores(config.devices, select_threads(config.devices))
        self.task = _opened_task(old, inputs)
        self.config, self.classes = self.task.config, self.task.classes
        self.checkpoint, self.step = old.path, None
        self.assumed = list(self.task.assumed)
        self.own_files = [old.path, Path(old.network)]

        seed_python(derived_seed(config.seed, "network"))
        self.network = self.task.build_network()
        check_network(self.network, old.network)
        initialize(self.network, build_initializer("glorot_uniform", {}), config.seed)
        self._try_network()
        named, arrays = parameters(self.network), self.task.first_weights(self.network)
        load_weights(
            self.network, {name: array.astype(named[name].dtype) for name, array in arrays.items()}, self.context
        )
        if config.devices.tuned:
            tune(self.network)

    def _try_network(self) -> None:
        """Gluon learns the parameters' shapes from this pass, so that weights for another size do not fit."""
        shape, name = self.task.preprocessing.shape, self.config.network.name
        try:
            with eager(self.network):
                outputs = arrays_in(self.network(mx.nd.ones((2, *shape))))[0].asnumpy()
        except Exception as error:  # the user's own code may raise anything
            raise InputError(f"The network {name} fails on inputs of shape {shape}: {error_text(error)}") from error
        if is_reference(name or "") and outputs.ndim == 2 and outputs.min() >= 0 and np.allclose(outputs.sum(1), 1):
            raise InputError(f"{name} ends in a softmax, but its outputs must be logits. Remove that softmax.")


def _opened_task(old: OldModel, inputs: Path | None) -> ImageTask:
    config = old.config
    # A recipe's data is for training, and may be a download.
    if any(config[key] and config.origin(key) == "user" for key in ("data.source", "data.test_dir", "data.val_dir")):
        log.warning("Nothing is trained. The data only shows the classes and the size of the pictures.")
        task, _ = open_task(config, None, None, None, None)
        if not isinstance(task, ImageTask):
            raise InputError(_OTHER_DATA)
        task.open_without_data(task.config)
        return task

    is_own = is_symbol_file(old.network) or is_reference(old.network)
    specs = (spec for spec in SPECS if "fine-tuning" in spec.features and config.task in (None, spec.name))
    if not (spec := next((spec for spec in specs if is_own or old.network in spec.networks), None)):
        raise InputError(_OTHER_DATA)
    if spec.label_kind and not config.task:
        spec = spec_for_labels(spec, old.label_kind)
    check_all_used(config := config.completed({"task": spec.name, "data.kind": spec.data_kind}))
    task = build_task(spec, None, None)
    assert isinstance(task, ImageTask)
    task.fitted = Fitted()
    task.open_without_run(config, old, _shared_size(inputs, config) if inputs else None)
    return task


def _shared_size(inputs: Path, config: Config) -> tuple[int, ...] | None:
    """That of the first pictures, if they all have the same."""
    any_type = dict.fromkeys(("8-bit", "16-bit", "integers", "floats"), 1.0)
    glance = Preprocessing((3, 1, 1), (0,), (1,), stated_whites=any_type)
    with suppress(InputError):  # predicting will say what is wrong with them
        first = islice(read_inputs(inputs, glance, config.records), _PICTURES_LOOKED_AT)
        if len(sizes := {each.size for each in first if isinstance(each, Prepared)}) == 1:
            return sizes.pop()
    return None
