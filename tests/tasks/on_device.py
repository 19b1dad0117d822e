"""Every task, run as on a GPU but on CPU contexts. It is a script, as a process chooses its engine only once.

For each task it leaves the runs `host`, `unbroken`, `resumed` and `alone` in a folder, with `found.json`.
"""

import gc
import importlib
import json
import os
import shutil
import sys
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np

from tests.device_watch import DeviceRuleError, counting, rules_of_a_gpu
from tests.support import last, photos
from tests.tasks.test_every_task import NAMES
from trainer import BadInput, Trainer, load_config, load_run
from trainer.base.mx import start_engine

UPDATE = {"optimizer": "momentum", "lr": 0.01, "lr_schedule": "constant", "clip_global_norm": 0.5, "ema": 0.5}
RUN = {"train_steps": 3, "accum_steps": 2, "epochs_per_val": 0, "use_tensorboard": False, "quiet": True}
SMALLER = {
    "forest": {"network.args.trees": 3},
    "policy_gradient": {"policy.max_steps": 12},
    "translation": {"beam_size": 2},
}
NOT_EXPORTED = ("minimization", "questions", "translation")
INPUTS = {
    "autoencoder": "input/spots.npz",
    "colorbot": "input/colours.csv",
    "forest": "input/fruit.csv",
    "language_model": ["cat is"],
    "minimization": [[0.5] * 6],
    "policy_gradient": [[0.0] * 4],
    "questions": "input/test.json",
    "several_inputs": [(np.zeros((2, 3)), np.array([0, 1]))],
    "table": "input/fruit.csv",
    "table_tags": "input/stars.csv",
    "translation": ["two dogs"],
}


def run_task(name, folder):
    example = importlib.import_module(f"tests.tasks.examples.{name}")
    (folder / "input").mkdir(parents=True)
    settings = [
        example.settings(folder / "input"),
        getattr(example, "NO_NOISE", {}),
        SMALLER.get(name, {}),
        RUN,
        UPDATE,
    ]

    def trainer(run, update="device", devices="cpu:1,2", **more):
        own = {"experiment_dir": folder / run, "devices": devices, "devices.update": update}
        return Trainer(load_config(*settings, own, more))

    trainer("host", "host", tuned=False).train(stop_at_step=2)
    with rules_of_a_gpu():
        (towers := trainer("resumed", save_every_steps=1)).train(stop_at_step=2)
        shutil.copytree(folder / "resumed", folder / "unbroken")
        if towers.optimizer.groups:
            shutil.rmtree(last(folder / "resumed").path)
        found = {"resumed_from": last(folder / "resumed").manifest["step"]}
        towers.train(stop_at_step=2)

        shutil.copytree(folder / "host", folder / "alone")  # so the host's checkpoint passes to the device
        alone = trainer("alone", devices="cpu:1", resume=True, tuned=True)
        found["test"] = alone.train().metrics["test"]
        if alone.optimizer.groups:
            batch = next(iter(alone.loaders["train"].epoch()))
            with counting() as counts:
                alone.engine.train([batch], 0, alone.optimizer)
            found["waits"] = counts["waits"]

        run, source = load_run(folder / "alone"), INPUTS.get(name) or str(photos(folder / "new", ["cat"], 2))
        predictions = run.predict(folder / source if isinstance(source, str) else source)
        found["predicted"] = bool(predictions) and not any(isinstance(each, BadInput) for each in predictions)
        if name not in NOT_EXPORTED:
            found["exported"] = all(file.exists() for file in run.export("onnx", folder / "model").files)
    return found


if __name__ == "__main__":
    assert not start_engine(for_gpu=False), "set MXNET_ENGINE_TYPE=ThreadedEnginePerDevice"
    os.fsync = lambda file: None  # a thousand of them, and no power cut to fear
    gc.disable()  # the process is short, and its collections only walk through the libraries
    for name in sys.argv[1:] or NAMES:
        try:
            found = run_task(name, Path(name).absolute())
        except (Exception, DeviceRuleError):
            found = {"error": traceback.format_exc()}
        Path(name, "found.json").write_text(json.dumps(found))
