"""The self-test's task: made-up data, and a small network with each kind of layer that a GPU treats in its own way."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from data.loader import Batch, BatchRequest, Loader
from networks import layers
from networks.losses import cross_entropy
from trainer.base.mx import Block, Context, NDArrays, mx
from trainer.base.seeding import generator
from trainer.config import Config, load_config
from trainer.config.sections import DeviceSettings
from trainer.tasks.task import Batches, Exportable, Loss, Output, Task
from trainer.trainer import Trainer

nn = mx.gluon.nn

MOMENTUM = 0.5
ROWS_PER_TOWER = 4
_BATCHES, _WORDS, _CLASSES = 8, 40, 3
_RUN = {"train_steps": 4, "optimizer": "momentum", "lr": 0.05, "quiet": True, "use_tensorboard": False}
_STAGES = {"accum_steps": 2, "clip_global_norm": 0.5, "ema": 0.5, "optimizer.decoupled_decay": 0.01}


class ProbeNetwork(nn.HybridBlock):  # type: ignore[name-defined]
    """It is smooth, so that rounding cannot tip a ReLU over. Its first two batch norms see the pictures themselves."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.as_tensorflow, self.as_gluon = layers.BatchNorm(MOMENTUM), nn.BatchNorm(momentum=MOMENTUM)
        self.convolution, self.norm = nn.Conv2D(8, 3, use_bias=False), nn.BatchNorm()
        self.embedding, self.lstm = layers.Embedding(_WORDS, 8), layers.LSTM(8, input_size=8)
        self.dropout, self.head = nn.Dropout(dropout), nn.Dense(_CLASSES)

    def hybrid_forward(self, F: Any, pictures: Any, words: Any) -> Any:
        seen = F.tanh(self.norm(self.convolution(self.as_tensorflow(pictures) + self.as_gluon(pictures))))
        read = self.lstm(self.embedding(words))
        return self.head(self.dropout(F.concat(F.flatten(seen), F.flatten(read), dim=1)))


class Probe(Task):
    def __init__(self, rows: int, dropout: float) -> None:
        self._rows, self._dropout = rows, dropout

    def batch(self, number: int) -> Batch:
        random = generator(0, "self-test", number)
        return {
            "pictures": random.normal(1, 2, (self._rows, 2, 4, 4)).astype(np.float32),
            "words": random.integers(0, _WORDS, (self._rows, 3)).astype(np.float32),
            "labels": random.integers(0, _CLASSES, self._rows).astype(np.float32),
        }

    def build_loaders(self) -> Mapping[str, Batches]:
        def make_batch(request: BatchRequest) -> Batch:
            return {name: values[request.rows] for name, values in self.batch(request.number).items()}

        return {"train": Loader(self._rows * _BATCHES, make_batch, batch_size=self._rows)}

    def build_network(self) -> Block:
        return ProbeNetwork(self._dropout)

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        logits = network(batch["pictures"], batch["words"])
        return Output({"loss": Loss(cross_entropy(logits, batch["labels"]), len(logits))}, {"logits": logits})

    def exportable(self, network: Block) -> Exportable:
        return Exportable(network, {name: self.batch(0)[name] for name in ("pictures", "words")}, ["logits"], {})


class Bench:
    """Makes Trainers for the devices under test."""

    def __init__(self, devices: DeviceSettings, contexts: Sequence[Context], folder: Path) -> None:
        self.devices, self.contexts = devices, contexts
        self._folders = (folder / str(number) for number in itertools.count())

    def task(self, dropout: float = 0.0) -> Probe:
        return Probe(ROWS_PER_TOWER * len(self.contexts), dropout)

    def config(self, **settings: Any) -> Config:
        own = {f"devices.{name}": value for name, value in asdict(self.devices).items()}
        return load_config(_RUN, _STAGES, own, {"experiment_dir": next(self._folders)}, settings)

    def trainer(self, dropout: float = 0.0, **settings: Any) -> Trainer:
        return Trainer(self.config(**settings), self.task(dropout))
