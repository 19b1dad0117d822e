"""The layer that the default detector and segmenter put on top of their ResNet."""

from trainer.base.mx import Block, mx

nn = mx.gluon.nn


def normalised_convolution(channels: int, side: int) -> Block:
    layers = nn.HybridSequential()
    layers.add(nn.Conv2D(channels, side, padding=side // 2, use_bias=False), nn.BatchNorm())
    return layers
