"""Each workload as flags of `train.py`, and as the same `Job` for the rivals."""

import itertools
from pathlib import Path

import numpy as np

from data.parallel.subwords import PADDING, START
from experiments.speed.job import Job
from experiments.support import write_images
from trainer import Batch, Trainer, load_config
from trainer.commands.flags import parse_flags

STEPS = {"mlp": 300, "cnn": 60, "resnet20": 15, "resnet18": 8, "lstm": 40, "transformer": 20}


def flags_of(name: str, data: Path, scratch: Path) -> list[str]:
    def images(network: str, optimizer: str, shape: tuple[int, ...]) -> list[str]:
        file = write_images(scratch / f"{name}.npz", 128 * 50, shape)
        flags = f"--network {network} --optimizer {optimizer} --batch-size 128 --augment none --val-fraction 0"
        return ["--data", str(file), *flags.split()]

    if name in ("mlp", "cnn"):
        return images(name, "adam", (28, 28, 1))
    if name == "resnet20":
        return images("cifar_resnet20_v1", "momentum", (32, 32, 3))
    if name == "resnet18":
        flags = "--network resnet18_v1b --optimizer momentum --batch-size 16 --val-fraction 0 --drop-last"
        return ["--data", str(data / "hymenoptera/train"), *flags.split()]
    recipe, folder = ("ptb_small", "ptb") if name == "lstm" else ("multi30k_transformer", "multi30k")
    return ["--config", recipe, "--data", str(data / folder)]


def job_of(name: str, flags: list[str], scratch: Path) -> Job:
    trainer = Trainer(load_config(*parse_flags(flags)[1], quiet=True))
    config, steps, warm_up = trainer.config, STEPS[name], max(STEPS[name] // 6, 2)
    source, outputs = config.data.source or "", trainer.inspector.shape("")[-1] or 0
    if config.data.kind != "images":
        batches = itertools.islice(trainer.loaders["train"].epoch(), (steps + warm_up) * config.update.accum_steps)
        arrays = {f"{n}/{part}": array for n, batch in enumerate(batches) for part, array in enumerate(_arrays(batch))}
        np.savez(source := str(scratch / f"{name}.npz"), **arrays)
    sizes = outputs, config.data.batch_size, steps, warm_up
    return Job(
        config.network.name or "", source, config.optimizer.name, *sizes, config.network.args, config.update.accum_steps
    )


def _arrays(batch: Batch) -> list[np.ndarray]:
    if "tokens" in batch:
        return [batch["tokens"], batch["targets"]]
    target = batch["target"]
    return [batch["source"], np.where(target == PADDING, PADDING, np.insert(target[:, :-1], 0, START, axis=1)), target]
