"""The built-in networks, for small images and vectors."""

from dataclasses import dataclass

from trainer.base.arrays import Block
from trainer.base.mx import mx
from trainer.base.settings import setting

nn = mx.gluon.nn


@dataclass(frozen=True)
class MLP:
    hidden: tuple[int, ...] = setting((512, 256), least=1)
    dropout: float = setting(0.0, least=0, below=1)

    def __call__(self, num_outputs: int) -> Block:
        network = nn.HybridSequential()
        for units in self.hidden:
            network.add(nn.Dense(units, activation="relu"))
            if self.dropout:
                network.add(nn.Dropout(self.dropout))
        network.add(nn.Dense(num_outputs))
        return network


@dataclass(frozen=True)
class CNN:
    channels: tuple[int, ...] = setting((32, 64), least=1)
    hidden: tuple[int, ...] = setting((128,), least=1)
    dropout: float = setting(0.0, least=0, below=1)
    batch_norm: bool = False

    def __call__(self, num_outputs: int) -> Block:
        network = nn.HybridSequential()
        for channels in self.channels:
            network.add(nn.Conv2D(channels, 3, padding=1, use_bias=not self.batch_norm))
            if self.batch_norm:
                network.add(nn.BatchNorm())
            # The two commute, and after pooling the ReLU has a quarter of the work.
            network.add(nn.MaxPool2D(), nn.Activation("relu"))
        network.add(*MLP(self.hidden, self.dropout)(num_outputs))
        return network
