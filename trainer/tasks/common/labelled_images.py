"""What the tasks share that give a whole image its labels: a classifier's network, fine-tuned or not."""

import functools
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from data.images import ImageData, ImageSet, ReadOptions
from data.images.stand_in import stand_in
from data.loader import Batch, BatchRequest
from networks.catalog import is_symbol_file
from networks.heads import head_names
from networks.models.symbols import ChannelsLast, symbol_network
from networks.models.zoo import arguments_for_size, classifier
from networks.structure import main_output, parameters
from networks.zoo_names import ZOO
from trainer.base.errors import InputError
from trainer.base.mx import Block, Context, NDArray, NDArrays, mx
from trainer.base.seeding import generator
from trainer.config import Config
from trainer.metrics.exhibits import Picture, Samples
from trainer.metrics.sums import Sums
from trainer.tasks import spec_for_labels
from trainer.tasks.common.fine_tuning import (
    fine_tuning_defaults,
    is_fine_tuned,
)
from trainer.tasks.common.image_defaults import training_defaults
from trainer.tasks.common.images import ImageTask, with_default_data
from trainer.tasks.common.objectives.base import Objective
from trainer.tasks.common.old_inputs import assumptions, with_stated_inputs
from trainer.tasks.common.old_model import OldModel
from trainer.tasks.common.several_inputs import check_settings, run_network, with_inputs_apart
from trainer.tasks.common.several_outputs import FirstOutput
from trainer.tasks.common.side_files import side_file, with_exported_classes, with_exported_preprocessing
from trainer.tasks.common.supervised import SupervisedTask
from trainer.tasks.spec import TaskSpec
from trainer.tasks.standard import StandardTask, build_task
from trainer.tasks.task import Exportable, Loss, Output
from trainer.weights.first_weights import pretrained_weights

log = logging.getLogger(__name__)

_GRAPH_FILE = "network-symbol.json"


class LabelledImageTask(ImageTask, SupervisedTask):
    spec: TaskSpec
    crops_by_default: ClassVar[bool] = True
    _head_units = 0
    """One for each output, which may be one for two classes. The trial pass of a new network shows how many."""
    opened_data: ImageData | None = None
    """The data, if it had to be read to choose the task."""

    def build_objective(self) -> Objective:
        raise NotImplementedError

    @functools.cached_property
    def objective(self) -> Objective:  # type: ignore[override]
        return self.build_objective()

    def suited_to_labels(self, config: Config) -> tuple[StandardTask, Config]:
        if self.spec.label_kind != "classes":  # the settings have decided
            return self, config
        self.config = self._with_graph(with_default_data(config))
        data = self.read_data(replace(self.read_options, label_kind=None))
        task = build_task(spec_for_labels(self.spec, data.label_kind), self.own_network, self.own_data)
        assert isinstance(task, LabelledImageTask)
        task.opened_data = data
        task.old = self.old
        task.loaded_user_code.update(self.loaded_user_code)
        return task, self.config.replace({"task": task.name}, "data")

    def open(self, config: Config) -> Config:
        self.config = config = self._with_graph(config)
        config = super().open(config)
        continues_graph = config.network.continue_from and config.origin("network.name") == "saved run"
        if is_symbol_file(config.network.name or "") and not (self._has_earlier_checkpoint or continues_graph):
            self.fitted.files[_GRAPH_FILE] = self._cut_graph()  # not that of the run which --init-from names
        return config

    def open_without_run(self, config: Config, old: OldModel, size: tuple[int, ...] | None) -> None:
        """It opens as for a test, on a blank picture."""
        self.config, self.old = self._with_graph(with_stated_inputs(config, old)), old
        graph, kind = old.graph if is_symbol_file(old.network) else None, self.spec.label_kind or "classes"
        features = graph.features if graph and not (size or config.data.image_size) else None
        self.opened_data = stand_in(size, features, list(self.known_names() or old.output_names(kind)), kind)
        self.open_without_data(self.open(self.config))
        if features and not config.data.divisor:  # measurements may have any range
            self.preprocessing = replace(self.preprocessing, stated_whites={"floats": 1, "integers": 1})
        if graph and graph.scores.ending == "unknown" and config.origin("task") == "data" and not side_file(config):
            self.assume([f"--task {self.name}, as no softmax or loss shows what the outputs are"])

    @functools.cached_property
    def old(self) -> OldModel:
        return OldModel(self.config)

    def read_data(self, read_options: ReadOptions) -> ImageData:
        """Weights from elsewhere are scored by the class list that they suggest, if it covers the data's labels."""
        may_guess = self.config.tests_without_run and is_fine_tuned(self.config) and not self.config.data.classes
        if may_guess and read_options.label_kind != "amounts" and (guess := self.old.class_guess):
            own, self.config = self.config, self.config.completed({"data.classes": guess.names})
            try:
                return super().read_data(read_options)
            except InputError as error:
                log.warning("The weights' likely class list is not used: %s", error)
            finally:
                self.config = own
        return super().read_data(read_options)

    def open_data(self) -> ImageData:
        data = self.opened_data or super().open_data()
        check_settings(self.config, data)
        if is_symbol_file(self.config.network.name or ""):
            self.config = with_exported_preprocessing(self.config, next(iter(data.splits.values())))
        return data

    @property
    def read_options(self) -> ReadOptions:
        return replace(
            super().read_options,
            label_kind=self.spec.label_kind,
            tag_separator=self.config.data.tag_separator,
            decimal_mark=self.config["table.decimal"],
            takes_several_inputs=True,
        )

    def defaults(self, images: ImageSet) -> dict[str, Any]:
        if is_fine_tuned(self.config):
            return fine_tuning_defaults(self.config, self.old, images, self.crops_by_default)
        return training_defaults(self.config, images)

    def assumptions(self, defaults: dict[str, Any]) -> list[str]:
        if not (is_fine_tuned(self.config) or self.config.tests_without_run):
            return []
        return assumptions(self.config, self.old, defaults, self.data.classes, self.crops_by_default)

    def batches(self, split: str, images: ImageSet) -> Callable[[BatchRequest], Batch]:
        return super().batches(split, images.with_labels(self.objective.encoded(images.labels)))

    def build_network(self) -> Block:
        outputs = len(self.objective.names)
        if is_symbol_file(name := self.config.network.name or ""):
            return symbol_network(self.fitted.get(_GRAPH_FILE, self._cut_graph), outputs, name)
        if name in ZOO:
            arguments = arguments_for_size(name, self.config.network.args, self.preprocessing.shape)
            return classifier(name, outputs, arguments)
        return self.objective.checked_network(self.named_network(outputs))

    def backbone_parameters(self, network: Block) -> Collection[str]:
        settings = self.config.network
        if (
            settings.freeze_backbone
            and self.config.mode.trains
            and not (is_fine_tuned(self.config) or settings.init_from)
        ):
            log.warning(
                "Without --pretrained or --init-from, the frozen backbone keeps the weights that it is built with."
            )
        return parameters(network).keys() - head_names(network, self._head_units, self.network_loss.heads)

    def first_weights(self, network: Block) -> Mapping[str, np.ndarray]:
        if not is_fine_tuned(self.config):
            return {}
        shape = self.preprocessing.shape
        units = self._head_units or main_output(network(mx.nd.zeros((1, *shape)))).size
        return pretrained_weights(network, self.config, self.old.path, units, shape)

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        outputs = self._run(network, batch["inputs"])
        first = self.objective.checked_outputs(main_output(outputs), len(batch["inputs"]))
        self.network_loss.notice(outputs, training)
        scores, self._head_units = self.objective.scores(first), int(first.size) // len(first)
        return Output({"loss": self.batch_loss(outputs, scores, batch, training)}, {"scores": scores})

    def batch_loss(self, outputs: Any, scores: NDArray, batch: NDArrays, training: bool) -> Loss:
        loss = self.network_loss
        values = loss(outputs, batch["labels"], training)
        if "mix" in batch:
            values = batch["mix"] * values + (1 - batch["mix"]) * loss(outputs, batch["mixed_labels"], training)
        return Loss(values, len(scores))

    def targets(self, split: str) -> np.ndarray | None:
        return self.data.splits[split].labels if split in self.data.splits else None

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        images, title = self.data.splits[split], self.objective.worst_title
        if not (worst := self.objective.worst(sums, images.labels)):
            return Samples()
        names = ["/".join(Path(images.name(sample)).parts[-2:]) for sample in worst]
        rows = list(zip(names, worst.values(), strict=True))
        if (pictures := self.pictures(self.batch_of(split, list(worst)))) is None:
            return Samples(texts={title: [{"input": name} | row for name, row in rows]})
        captions = (f"{self.objective.caption(row)}: {name}" for name, row in rows)
        return Samples({title: list(map(Picture, pictures, captions))})

    def columns(self, network: Block, inputs: NDArray) -> Iterable[dict[str, Any]]:
        return self.objective.columns(self.objective.scores(main_output(self._run(network, inputs))).asnumpy())

    def exportable(self, network: Block) -> Exportable:
        exportable = self.export_of(FirstOutput(network), [], {})
        if getattr(network, "came_with_channels_last", False):  # the programs that fed the graph can feed the export
            about = {"preprocessing": exportable.about["preprocessing"] | {"layout": "NHWC"}}
            pixels = generator(0, "export").random((2, *self.preprocessing.shape), np.float32)
            inputs = {"data": self.preprocessing.normalise(pixels, 1).transpose(0, 2, 3, 1)}
            exportable = replace(exportable, block=ChannelsLast(network), inputs=inputs, about=about)
        return self.objective.exported(with_inputs_apart(exportable, self.preprocessing.layout))

    def _run(self, network: Block, inputs: NDArray) -> Any:
        return run_network(network, inputs, self.preprocessing.layout)

    def _cut_graph(self) -> bytes:
        return self.old.classifier_graph(self.preprocessing.shape, self.spec.label_kind or "classes")

    @staticmethod
    def _with_graph(config: Config) -> Config:
        if not is_symbol_file(name := config.network.name or ""):
            return config
        return with_exported_classes(config.completed({"network.name": str(Path(name).expanduser().absolute())}))
