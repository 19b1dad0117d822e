"""Pictures of coloured rectangles, and detectors small enough to learn them in seconds."""

from collections import OrderedDict
from pathlib import Path

import numpy as np
from PIL import Image

from networks.models.zoo import model_zoo
from trainer import mx

nn = mx.gluon.nn

COLOURS = {"blue": (40, 60, 250), "red": (250, 40, 40)}
SIZE = 48, 64


def rectangles(folder, counts=(("train", 24), ("val", 4), ("test", 6))):
    """Pascal VOC, with up to two objects in a picture. Returns each picture's (class, box) pairs by its name."""
    random, truth = np.random.default_rng(0), {}
    for part in "Annotations", "JPEGImages", "ImageSets/Main":
        Path(folder, part).mkdir(parents=True)
    for split, count in counts:
        names = [f"{split}{number}" for number in range(count)]
        Path(folder, "ImageSets/Main", f"{split}.txt").write_text("\n".join(names))
        for number, name in enumerate(names):
            pixels, truth[name] = random.integers(90, 130, (*SIZE, 3), np.uint8), []
            for half in range((2, 1, 2, 0)[number % 4]):
                left, top, width, height = random.integers((2, 2, 14, 14), (10, 24, 22, 22)).tolist()
                left, label = left + 32 * half, list(COLOURS)[random.integers(2)]
                pixels[top : top + height, left : left + width] = COLOURS[label]
                truth[name].append((label, (left, top, left + width, top + height)))
            Image.fromarray(pixels).save(Path(folder, "JPEGImages", f"{name}.png"))
            Path(folder, "Annotations", f"{name}.xml").write_text(_xml(name, truth[name]))
    return truth


def _xml(name, objects):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    entries = "".join(f"<object><name>{label}</name>{box.format(*edges)}</object>" for label, edges in objects)
    return f"<annotation><filename>{name}.png</filename>{entries}</annotation>"


def layers(*strides):
    layers = nn.HybridSequential()
    for stride in strides:
        layers.add(nn.Conv2D(16, 3, stride, 1), nn.LeakyReLU(0.1))
    return layers


def center_net(count):
    heads = OrderedDict(heatmap={"num_output": count, "bias": -2.19}, wh={"num_output": 2}, reg={"num_output": 2})
    return model_zoo().CenterNet(layers(2, 2, 1, 1), heads, list(range(count)))


class _TwoLevels(nn.HybridBlock):
    def __init__(self, **options):
        super().__init__()
        self.fine, self.coarse = layers(2, 2, 2), layers(2)

    def hybrid_forward(self, F, x):
        return [x := self.fine(x), self.coarse(x)]


def ssd(count, smallest=16):
    anchors = {"sizes": [smallest, 28, 40], "ratios": [[1, 2]] * 2, "steps": [8, 16], "anchor_alloc_size": 16}
    return model_zoo().SSD(None, 64, _TwoLevels, None, **anchors, classes=list(range(count)))


def yolo(count):
    """Its batch norms use their moving statistics, so that towers can be compared."""
    stages, anchors = [layers(2, 2, 2), layers(2)], [[14, 14, 20, 20], [30, 40, 44, 30]]
    options = {"alloc_size": (16, 16), "norm_kwargs": {"use_global_stats": True}}
    return model_zoo().YOLOV3(stages, [8, 8], anchors, [8, 16], list(range(count)), **options)
