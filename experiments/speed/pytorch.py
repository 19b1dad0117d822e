"""The same step in PyTorch: channels-last, a fused optimizer, and no loader where the data fits in memory.

It takes a `Job` as JSON, then `float32` or `bfloat16`, and then `eager` or `compiled`.
"""

import json
import math
import random
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from experiments.speed.job import Job
from experiments.speed.torch_networks import NETWORKS

RULES = {
    "sgd": (torch.optim.SGD, {"lr": 1.0}),
    "momentum": (torch.optim.SGD, {"lr": 0.01, "momentum": 0.9}),
    "adam": (torch.optim.Adam, {"lr": 0.001}),
}


class Photos:
    """Random resized crops and flips, as torchvision makes them with Pillow."""

    def __init__(self, folder: Path) -> None:
        self._classes, self._files = sorted(folder.iterdir()), sorted(folder.glob("*/*.jp*g"))

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = Image.open(self._files[index]).convert("RGB")
        side = math.sqrt(random.uniform(0.25, 1)) * min(image.size)
        left, top = (random.uniform(0, size - side) for size in image.size)
        pixels = np.array(image.resize((224, 224), Image.Resampling.BILINEAR, (left, top, left + side, top + side)))
        inputs = (torch.from_numpy(pixels).permute(2, 0, 1) / 255 - 0.45) / 0.25
        return inputs.flip(2) if random.random() < 0.5 else inputs, self._classes.index(self._files[index].parent)


class Shuffled:
    def __init__(self, job: Job) -> None:
        self._arrays, self._size = list(map(torch.from_numpy, job.images())), job.batch_size

    def __iter__(self) -> Any:
        for rows in torch.randperm(len(self._arrays[0])).split(self._size):
            yield [array.index_select(0, rows) for array in self._arrays]


def batches_of(job: Job) -> Any:
    if job.network in ("lstm", "transformer"):
        return [[torch.from_numpy(array).long() for array in batch] for batch in job.text_batches()]
    if job.data.endswith(".npz"):
        return Shuffled(job)
    return torch.utils.data.DataLoader(Photos(Path(job.data)), job.batch_size, shuffle=True, drop_last=True)


def main(job: Job, precision: str, mode: str) -> None:
    network = NETWORKS[job.network](job.outputs, **job.args).to(memory_format=torch.channels_last)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    rule, arguments = RULES[job.optimizer]
    optimizer = rule(trained, **arguments, fused=True)
    options = {"ignore_index": 0, "label_smoothing": 0.1} if job.network == "transformer" else {}

    def loss_of(labels: torch.Tensor, *inputs: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            return torch.nn.functional.cross_entropy(network(*inputs).flatten(0, -2), labels.flatten(), **options)

    # The Transformer's batches differ in shape, and each new shape would be compiled anew.
    forward = torch.compile(loss_of, dynamic=job.network == "transformer") if mode == "compiled" else loss_of

    def step(batches: list[Any]) -> None:
        optimizer.zero_grad()
        for *inputs, labels in batches:
            if inputs[0].ndim == 4:
                inputs = [inputs[0].contiguous(memory_format=torch.channels_last)]
            loss = forward(labels, *inputs)
            loss.backward()
            loss.item()
        if job.network == "lstm":
            torch.nn.utils.clip_grad_norm_(trained, 5, foreach=True)
        optimizer.step()

    milliseconds = job.median_ms(epoch := batches_of(job), step)
    forward = loss_of
    warnings.simplefilter("ignore")  # about GPUs
    # The counter sees neither oneDNN's LSTM nor fused attention.
    plain_attention = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
    with torch.backends.mkldnn.flags(enabled=False), plain_attention, FlopCounterMode(display=False) as counter:
        counted = 8 if job.network == "transformer" else 1
        for _, batch in zip(range(counted), epoch, strict=False):
            step([batch])
    flops, size = counter.get_total_flops() * job.accum_steps / counted, sum(map(torch.numel, trained))
    print(json.dumps({"ms": milliseconds, "parameters": size, "flops": flops}))


if __name__ == "__main__":
    main(Job.from_command_line(), *sys.argv[2:])
