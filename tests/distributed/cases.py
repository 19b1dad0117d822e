"""Runs that two ranks and two towers must end alike. One job trains them all, to start MXNet only once."""

import importlib
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np

from tests.support import Scripted, blobs, make, sequence, squared_error
from tests.tasks.test_every_task import NAMES
from tests.tf_runs.support import NETWORKS, RECORDED, recipe_of
from trainer import Trainer, load_config, mx
from trainer.distributed import join_world

nn = mx.gluon.nn
NOISY = {"network": {"name": "cnn", "args": {"channels": [4], "hidden": [8], "dropout": 0.2, "batch_norm": True}}}
SHORT = {"train_steps": 3, "optimizer": "sgd", "lr": 0.01, "lr_schedule": "constant", "use_tensorboard": False}
UPDATES = {
    "noisy": NOISY | {"augment": "crop,mixup", "accum_steps": 2},
    "paused": NOISY | {"augment": "crop,mixup", "accum_steps": 2},
    "on_device": NOISY | {"augment": "crop,mixup", "accum_steps": 2, "devices.update": "device"},
    "sum": {"accum_steps": 3, "accum_mode": "sum", "weight_decay": 0.1, "batch_size": 33},
    "clip_before": {"accum_steps": 2, "clip_when": "before", "clip_global_norm": 0.1},
    "period": {"update.groups": [{"pattern": "^0", "optimizer": {"period": 2}}], "clip_global_norm": 0.1},
}
CASES = [*UPDATES, "not_finite", "continued", *NAMES]


def train_all(way):
    world, devices = join_world(), "cpu" if way == "ranks" else "cpu:0,1"
    for name, settings in UPDATES.items():
        if name == "paused":
            make(f"{way}/{name}", devices=devices, **SHORT, **settings).train(stop_at_step=1)
            settings = settings | {"resume": True, "epochs": None}
        make(f"{way}/{name}", devices=devices, **SHORT, **settings).train()

    batches = [{"x": x, "y": x[:, :1].copy()} for x in np.split(blobs(16)[0], 4)]
    batches[1]["y"][-1] = np.nan  # in the second rank's share
    make(f"{way}/not_finite", Scripted(sequence(nn.Dense(1)), batches, squared_error), devices=devices, **SHORT).train()

    run = RECORDED / "estimator_adam"
    named = {"data": str(run / "data"), "network": f"{NETWORKS}:{run.name}", "continue_from": str(run / "model_dir")}
    here = {"devices": devices, "experiment_dir": f"{way}/continued", "quiet": True}
    Trainer(load_config(recipe_of(run.name), named, here)).train()

    for name in NAMES:
        example, folder = importlib.import_module(f"tests.tasks.examples.{name}"), Path(way, "input", name).absolute()
        if world.is_main_rank:
            folder.mkdir(parents=True)
        settings = world.broadcast(example.settings(folder) if world.is_main_rank else None)
        quiet = getattr(example, "NO_NOISE", {})  # a rank pads to its own longest row, which moves dropout's mask
        Trainer(
            load_config(settings, SHORT, quiet, devices=devices, experiment_dir=f"{way}/{name}", quiet=True)
        ).train()


if __name__ == "__main__":
    train_all(sys.argv[1])
