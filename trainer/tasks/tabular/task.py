"""Classes, tags or amounts from tables, by a network or a forest."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from data.labels import LabelKind
from data.tables.encodings import Characters
from data.tables.inputs import stream_inputs
from data.tables.table import Table
from networks.models.forest import ExtraTrees, Forest
from networks.models.forest_graph import forest_graph
from networks.structure import main_output
from trainer.base.arrays import to_device
from trainer.base.errors import BadInput, InputError
from trainer.base.mx import Block, Context, NDArray, NDArrays, mx
from trainer.base.seeding import derived_seed
from trainer.base.settings import build
from trainer.distributed.devices import select_threads
from trainer.metrics.exhibits import Samples
from trainer.metrics.sums import Sums
from trainer.tasks.common.several_outputs import FirstOutput
from trainer.tasks.predictions import Prediction
from trainer.tasks.tabular.data import TableTask
from trainer.tasks.task import Exportable, Loss, Output

_LEAST_PROBABILITY = 1e-7  # a forest says 0 where no tree votes for a class, which has no logarithm
_ROWS_READ_AT_A_TIME = 1024
_LONGEST_NAME = 1000  # a text serves as its row's name
_DENSE_CELLS = 2**27


class Tabular(TableTask):
    def build_network(self) -> Block:
        return self.objective.checked_network(self.named_network(len(self.objective.names)))

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        outputs = self._run(network, batch["inputs"])
        self.network_loss.notice(outputs, training)
        loss = Loss(self.network_loss(outputs, batch["labels"], training), len(batch["inputs"]))
        return Output({"loss": loss}, {"scores": self.objective.scores(main_output(outputs))})

    def fit(self) -> Mapping[str, np.ndarray]:
        config, train = self.config, self.splits["train"]
        # Dense rows are several times as quick to grow trees on, where they fit in memory.
        cells = np.prod(train.inputs.shape, dtype=np.int64)
        inputs = train.inputs.toarray() if cells <= max(_DENSE_CELLS, 2 * train.inputs.nnz) else train.inputs
        return build(ExtraTrees, config.network.args, "network.args (forest)").fit(
            inputs,
            self.objective.encoded(train.targets),
            len(self.objective.names),
            self._row_weights(train.targets) if self.classes else None,
            derived_seed(config.seed, "forest"),
            select_threads(config.devices),
        )

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        rows, fitted = self.splits[split], self.preprocessing
        key = "file" if fitted.reads_files else fitted.id_column or "line"
        worst = self.objective.worst(sums, rows.targets)
        table = [{key: str(rows.names[sample])[:_LONGEST_NAME], **row} for sample, row in worst.items()]
        return Samples(texts={self.objective.worst_title: table} if table else {})

    def predict(self, network: Block, context: Context, source: Any) -> Iterator[Prediction | BadInput]:
        """`input` is the row's file or id if it has one, and else its number, counted from 1."""
        done = 0
        for table in stream_inputs(source, self.preprocessing, self.settings, _ROWS_READ_AT_A_TIME):
            problems = dict(table.problems)
            answers = self._answers(network, context, self.preprocessing.inputs.encode(table, problems))
            for row, (names, answer) in enumerate(zip(self._row_names(table, done), answers, strict=True)):
                yield BadInput(str(names["input"]), problems[row]) if row in problems else names | answer
            done += len(table)

    def exportable(self, network: Block) -> Exportable:
        fitted, random = self.preprocessing, np.random.default_rng(0)
        about = {"preprocessing": {"how": fitted.inputs.recipe, **asdict(fitted.inputs)}, "labels": fitted.labels}
        if not isinstance(fitted.inputs, Characters):
            example = random.normal(size=(4, fitted.inputs.width)).astype(np.float32)
            inputs, free_axes = {"features": example}, {}
        else:
            ids = np.tril(random.integers(1, fitted.inputs.width, (4, 6), np.int32), 2)
            inputs, free_axes = {"characters": ids}, {"characters": {0: "batch", 1: "time"}}
        block = (
            FirstOutput(network)
            if self.needs_gradients
            else _ExportedForest(network, fitted.inputs.width, self.objective.kind)
        )
        return self.objective.exported(Exportable(block, inputs, [], about, free_axes))

    def _row_weights(self, labels: np.ndarray) -> np.ndarray | None:
        """A forest sees each row once, so balanced sampling becomes balanced weights."""
        config, weights = self.config, np.ones(len(self.classes))
        if not (config.loss.class_weights or config.data.balanced_sampling):
            return None
        if self.spec.label_kind == "tags":
            raise InputError("A forest cannot weigh each tag on its own. Leave out --class-weights.")
        if config.loss.class_weights == "balanced" or config.data.balanced_sampling:
            weights /= np.maximum(np.bincount(labels, minlength=len(weights)), 1)
        if config.loss.class_weights not in ("balanced", ()):
            weights *= config.loss.class_weights
        return weights[labels]

    def _run(self, network: Block, inputs: NDArray) -> Any:
        """Run the network, and return logits for classes and tags, or scaled values for regression."""
        outputs = network(inputs)
        self.objective.checked_outputs(main_output(outputs), len(inputs))
        return outputs if self.needs_gradients else _as_network_outputs(outputs, self.objective.kind)

    def _answers(self, network: Block, context: Context, inputs: Any) -> Iterator[dict[str, Any]]:
        size = self.config.data.batch_size
        for start in range(0, inputs.shape[0], size):
            rows = self.preprocessing.inputs.dense(inputs[start : start + size])
            outputs = main_output(self._run(network, to_device(rows, context)))
            yield from self.objective.columns(self.objective.scores(outputs).asnumpy())

    def _row_names(self, table: Table, rows_before: int) -> list[dict[str, Any]]:
        if files := table.files():
            return [{"input": file} for file in files]
        numbers = range(rows_before + 1, rows_before + len(table) + 1)
        if not (name := self.preprocessing.id_in(table)):
            return [{"input": number} for number in numbers]
        if name in map(table.find, self.preprocessing.inputs.columns):  # the text itself
            return [{"input": text} for text in table.cells(name)]
        return [{"input": cell or number, name: cell} for number, cell in zip(numbers, table.cells(name), strict=True)]


def _as_network_outputs(means: Any, kind: LabelKind) -> Any:
    """A forest gives probabilities where a network gives logits. `means` is an array or a symbol."""
    if kind == "amounts":
        return means
    logits = means.clip(_LEAST_PROBABILITY, 1).log()
    return logits - (1 - means).clip(_LEAST_PROBABILITY, 1).log() if kind == "tags" else logits


class _ExportedForest(mx.gluon.Block):
    """A trace gets the graph. Arrays go through the forest itself, so the export is checked against that."""

    def __init__(self, forest: Forest, width: int, kind: LabelKind) -> None:
        super().__init__()
        self.forest, self._width, self._kind = forest, width, kind

    def forward(self, inputs: Any) -> Any:
        is_traced = isinstance(inputs, mx.sym.Symbol)
        means = forest_graph(self.forest, inputs, self._width) if is_traced else self.forest(inputs)
        return _as_network_outputs(means, self._kind)
