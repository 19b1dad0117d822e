"""What a task on a table starts from: its labels, splits and preprocessing, and its loaders."""

import functools
import logging
from collections.abc import Sequence

import numpy as np

from data.labels import TASK_FLAGS, LabelKind, read_class_list
from data.loader import Batch, BatchRequest, Loader
from data.splits import in_split_order
from data.tables.encodings import Characters
from data.tables.options import TableOptions
from data.tables.preprocessing import Preprocessing
from data.tables.sources import Sources, Split, cut_rows, encoded
from data.tables.table import Table
from data.tables.targets import Targets, class_labels, holds_classes, label_columns, sign_of_tags, training_classes
from data.tags import describe_training_tags, rarest_tags
from networks.catalog import CLASS_LOSSES, VALUE_LOSSES
from trainer.base.errors import InputError
from trainer.config import Config
from trainer.metrics.classification import CLASS_METRICS
from trainer.metrics.multi_label import TAG_METRICS
from trainer.metrics.regression import VALUE_METRICS
from trainer.tasks import spec_for_labels
from trainer.tasks.common.class_balance import balance_defaults, sampling_plan
from trainer.tasks.common.objectives.amounts import AmountObjective
from trainer.tasks.common.objectives.classes import ClassObjective
from trainer.tasks.common.objectives.tags import TagObjective
from trainer.tasks.common.supervised import SupervisedTask
from trainer.tasks.spec import TaskSpec
from trainer.tasks.tabular.choice import NETWORK, Splits, choose_network, reason_not_to_compare
from trainer.tasks.tabular.defaults import network_arguments, table_defaults
from trainer.tasks.tabular.forest_limits import refuse_forest_as_start, warn_of_gradient_settings
from trainer.tasks.task import DataFacts

log = logging.getLogger(__name__)

PREPROCESSING_FILE = "table.json"
_READS_TEXT = {"char_rnn": True, "mlp": False, "forest": False}
_CLASS_SETTINGS = ("data.classes", "data.balanced_sampling", "loss.class_weights", "loss.label_smoothing")


class TableTask(SupervisedTask):
    preprocessing: Preprocessing
    spec: TaskSpec
    classes: Sequence[str] = ()
    """The class names. There are none for regression."""
    splits: dict[str, Split]
    settings: TableOptions
    _cut_splits: tuple[str, ...] = ()

    def open(self, config: Config) -> Config:
        self.config, data = config, config.data
        if config.mode.tests and data.test_dir:  # the training data need not be at hand
            self.open_without_data(config)
            sources = Sources.of(None, None, data.test_dir, self.settings)
            self.splits = {"test": sources.split("test", self.preprocessing, self._targets)}
        else:
            sources = Sources.of(self.data_source(), data.train_dir, data.test_dir, self.settings, data.val_dir)
            self._open_splits(sources)
            self._adopt_settings(self._with_defaults())
        self._skipped_rows = sources.skipped_rows
        return self.config

    def open_without_data(self, config: Config) -> None:
        self.preprocessing, self.splits = Preprocessing.from_json(self.fitted.get(PREPROCESSING_FILE)), {}
        self._adopt_settings(config)

    def open_as_trial(self, config: Config, network: str, preprocessing: Preprocessing, splits: Splits) -> None:
        """Open as a run with that --network would, but on rows that another task has read."""
        self.preprocessing, self.splits = preprocessing, splits
        inputs, rows = preprocessing.inputs, len(splits["train"])
        config = config.completed(table_defaults(config, network, inputs, rows) | {"data.num_workers": 0})
        self._adopt_settings(config.completed({"network.args": network_arguments(config, inputs, rows)}))

    def build_loaders(self) -> dict[str, Loader]:
        return {
            name: self.loader(
                name,
                len(split),
                functools.partial(self._load, split),
                plan=sampling_plan(self.config, name, split.targets),
            )
            for name, split in self.splits.items()
        }

    def targets(self, split: str) -> np.ndarray | None:
        return self.splits[split].targets if split in self.splits else None

    def facts(self) -> DataFacts:
        fingerprint = {name: split.fingerprint() for name, split in self.splits.items()}
        return DataFacts(list(self.classes), self._skipped_rows, fingerprint, cut_splits=self._cut_splits)

    def _load(self, split: Split, request: BatchRequest) -> Batch:
        rows = request.indices[request.rows]
        inputs = self.preprocessing.inputs.dense(split.inputs[rows])
        return {"inputs": inputs, "labels": self.objective.encoded(split.targets[rows]), "indices": rows}

    def _open_splits(self, sources: Sources) -> None:
        config, reads_text = self.config, _READS_TEXT.get(self.config.network.name or "")
        table = sources.table("train", self.settings.label)
        test = sources.table("test", table.names) if "test" in sources.places else None
        labels = label_columns(table, test, bool(reads_text), self.spec.label_kind)
        kind, table = self._kind_and_labelled_rows(sources, table, labels)
        self.follow(spec_for_labels(self.spec, kind))
        self.classes = self._find_classes(table, labels)

        given = [split for split in ("val", "test") if sources.has_labels(split, table, labels, kind)]
        fractions = {"val": config.data.val_fraction, "test": self.settings.test_fraction}
        strata = np.zeros(len(table), np.int64) if kind == "amounts" else self._targets.of(table, labels)
        if kind == "tags":
            describe_training_tags(strata, self.classes)
            strata = rarest_tags(strata)
        rows = cut_rows(strata, {split: share for split, share in fractions.items() if split not in given}, config.seed)

        def fit() -> bytes:
            return Preprocessing.fit(table, rows["train"], labels, bool(self.classes), reads_text).to_json()

        self.preprocessing = fitted = Preprocessing.from_json(self.fitted.get(PREPROCESSING_FILE, fit))
        if list(map(table.find, fitted.labels)) != labels or bool(fitted.means) == bool(self.classes):
            raise InputError(
                f"The run's weights are for {'regression' if fitted.means else 'classification'} of "
                f"{', '.join(fitted.labels)}. Keep to that --label and --task, or start a run without them."
            )
        self._cut_splits = tuple(split for split in rows if split != "train")
        whole = encoded(table, fitted, self._targets)
        splits = {split: whole.select(part) for split, part in rows.items()}
        splits |= {split: sources.split(split, fitted, self._targets) for split in given}
        self.splits = in_split_order(splits)

    def _kind_and_labelled_rows(self, sources: Sources, table: Table, labels: list[str]) -> tuple[LabelKind, Table]:
        """The reason for a guess is logged."""
        kind, reason = self._evident_kind(table, labels)
        table = sources.labelled(table, labels, kind)
        if kind is None:
            classifies, reason = holds_classes(table, labels)
            kind = "classes" if classifies else "amounts"
        if reason:
            is_one_class = len(labels) == 1 and kind != "classes"
            task, other = spec_for_labels(self.spec, kind).name, TASK_FLAGS["classes" if is_one_class else "amounts"]
            other = TASK_FLAGS["tags"] if kind == "amounts" and len(labels) > 1 else other
            log.info("The task is %s, as %s. %s says otherwise.", task, reason, other)
        if kind == "classes" and len(labels) > 1:
            raise InputError(
                f"Classification takes one --label, not {', '.join(labels)}. Several are for regression or multi-label."
            )
        return kind, table

    def _evident_kind(self, table: Table, labels: list[str]) -> tuple[LabelKind | None, str | None]:
        """What can be told before the rows without a label are left out, which depends on the kind."""
        config = self.config
        if config.origin("task") != "data" or self.spec.label_kind != "classes":
            return self.spec.label_kind, None
        if config.loss.name in VALUE_LOSSES:
            return "amounts", f"the loss is {config.loss.name}"
        if config.run.best_metric in VALUE_METRICS:
            return "amounts", f"the best metric is {config.run.best_metric}"
        if not self._rules_out_tags(table, labels) and (reason := sign_of_tags(table, labels)):
            return "tags", reason
        if config.loss.name in CLASS_LOSSES or any(config[key] for key in _CLASS_SETTINGS):
            return "classes", "the settings speak of classes"
        return None, None

    def _rules_out_tags(self, table: Table, labels: list[str]) -> bool:
        """Whether a setting fits only one class for each row, or the class list has each cell as it stands."""
        config = self.config
        return (
            config.data.balanced_sampling
            or config.loss.name in set(CLASS_LOSSES) - {"cross_entropy"}
            or config.run.best_metric in CLASS_METRICS.keys() - TAG_METRICS.keys()
            or (len(labels) == 1 and set(table.cells(labels[0])) - table.missing() <= set(self._listed_classes))
        )

    @property
    def _listed_classes(self) -> list[str]:
        listed = self.config.data.classes
        return read_class_list(listed) if isinstance(listed, str) else list(listed or ())

    def _find_classes(self, table: Table, labels: list[str]) -> list[str]:
        if self.spec.label_kind == "amounts":
            return []
        given = self._listed_classes
        if self.spec.label_kind == "tags":
            return given or self._targets.tags(table, labels).classes(table.origin.place)
        found = training_classes(class_labels(table, labels[0]), labels[0])
        return given or found

    @property
    def _targets(self) -> Targets:
        return Targets(self.spec.label_kind or "classes", self.classes, self.config.data.tag_separator)

    def _with_defaults(self) -> Config:
        inputs, rows = self.preprocessing.inputs, len(self.splits["train"])
        config = self.config.completed({"task": self.name})
        config = config.completed({"table.label": self.preprocessing.labels})
        if self.classes:
            config = config.completed({"data.classes": self.classes})
        refuse_forest_as_start(config)
        balance = balance_defaults(config) if self.spec.label_kind == "classes" else {}
        network = config.network.name or self._default_network(config)
        config = config.with_defaults(table_defaults(config, network, inputs, rows) | balance)
        if config.mode.trains:
            warn_of_gradient_settings(config)
        if self.own_network is not None:
            return config
        return config.completed({"network.args": network_arguments(config, inputs, rows)})

    def _default_network(self, config: Config) -> str:
        if isinstance(self.preprocessing.inputs, Characters):
            return "char_rnn"
        if not self.run_trial:
            return NETWORK
        if reason := reason_not_to_compare(config, self.splits["train"]):
            log.info("The network is not compared with a forest, as %s. --network forest grows one.", reason)
            return NETWORK

        def open_trial(network: str, splits: Splits) -> TableTask:
            task = type(self)(self.spec)
            task.open_as_trial(config, network, self.preprocessing, splits)
            return task

        val_is_given = "val" not in self._cut_splits
        return choose_network(self.splits, self._targets.kind, val_is_given, config.seed, open_trial, self.run_trial)

    def _adopt_settings(self, config: Config) -> None:
        self.config = config
        self.classes = list(config.data.classes or ()) if self.spec.label_kind != "amounts" else []
        self.needs_gradients = config.network.name != "forest"
        fitted = self.preprocessing
        if self.spec.label_kind == "amounts":
            self.objective = AmountObjective(self, fitted.labels, fitted.means, fitted.scales)
        else:
            self.objective = (TagObjective if self.spec.label_kind == "tags" else ClassObjective)(self, self.classes)
