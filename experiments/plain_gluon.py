"""A plain hybridized Gluon script with default settings, to compare with. It prints its median step in ms.

python experiments/plain_gluon.py IMAGES.npz NETWORK OPTIMIZER BATCH STEPS WARM_UP
"""

import statistics
import sys
import time
from typing import Any

import numpy as np

vars(np).setdefault("bool", bool)  # what any script needs to import MXNet and GluonCV today
sys.modules["cv2"] = None  # type: ignore[assignment]

import mxnet as mx  # noqa: E402
from gluoncv import model_zoo  # noqa: E402


def small_cnn() -> Any:
    nn = mx.gluon.nn
    network = nn.HybridSequential()
    for channels in 32, 64:
        network.add(nn.Conv2D(channels, 3, padding=1), nn.MaxPool2D(), nn.Activation("relu"))
    network.add(nn.Dense(128, activation="relu"), nn.Dense(10))
    return network


def main(file: str, name: str, optimizer: str, batch_size: int, steps: int, warm_up: int) -> None:
    with np.load(file) as arrays:
        images = np.ascontiguousarray(arrays["x_train"].transpose(0, 3, 1, 2), np.float32) / 255
        dataset = mx.gluon.data.ArrayDataset(images, arrays["y_train"].astype(np.float32))
    network = small_cnn() if name == "cnn" else model_zoo.get_model(name, classes=10)
    network.initialize(mx.init.Xavier())
    network.hybridize()
    rule = ("sgd", {"learning_rate": 0.01, "momentum": 0.9}) if optimizer == "momentum" else (optimizer, {})
    trainer = mx.gluon.Trainer(network.collect_params(), *rule)
    loss, accuracy = mx.gluon.loss.SoftmaxCrossEntropyLoss(), mx.metric.Accuracy()
    times = [time.perf_counter()]
    for _, (inputs, labels) in zip(
        range(steps), mx.gluon.data.DataLoader(dataset, batch_size, shuffle=True), strict=False
    ):
        with mx.autograd.record():
            outputs = network(inputs)
            losses = loss(outputs, labels)
        losses.backward()
        trainer.step(batch_size)
        accuracy.update(labels, outputs)
        times.append(time.perf_counter())
    size = sum(parameter.data().size for parameter in network.collect_params().values())
    print(1000 * statistics.median(np.diff(times)[warm_up:]), size)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), int(sys.argv[5]), int(sys.argv[6]))
