"""Every classifier in GluonCV's zoo takes a training step on a batch of two, and is then exported to ONNX and checked.

    python -m experiments.zoo_check RESULTS.jsonl [NAME ...]

Each result is appended to the file at once, and a second start skips the networks that have passed.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from networks.batch_norms import BATCH_NORMS
from networks.heads import head_names
from networks.models.zoo import model_zoo
from networks.structure import blocks, eager
from networks.zoo_names import ZOO, why_not_offered
from trainer import Trainer, load_config, mx
from trainer.deploy.comparison import TOLERANCE
from trainer.deploy.export import export
from trainer.tasks import NETWORKS

CLASSES = 3
# Batch norms that see only two values make the gradients of these enormous, so they get more pixels and clipping.
_UNSTABLE = ("resnest200", "resnest269", "xception71", *(f"hrnet_w{width}_c" for width in (30, 32, 40, 44, 48, 64)))


def smallest_side(name: str) -> int:
    """A network that names no limit gets the side at which its last feature map is a pixel or two."""
    return max(ZOO[name].least, 8 if name.startswith("cifar_") else 64 if name in _UNSTABLE else 32)


def check(name: str) -> float:
    """Raises unless a step trains a head with a row for each class, and the export agrees. Returns its difference."""
    side = smallest_side(name)
    images = np.random.default_rng(0).integers(0, 256, (2, side, side, 3), np.uint8)
    settings = {"network": name, "classes": ["a", "b", "c"], "val_fraction": 0, "batch_size": 2, "train_steps": 1}
    # He's initialiser carries a signal through the networks that have no batch norm.
    settings |= {"optimizer": "sgd", "lr": 1e-6, "initializer": "he_uniform", "use_tensorboard": False, "threads": 1}
    settings |= {"clip_norm": 1, "lr": 1e-3} if name in _UNSTABLE else {}
    no_download = mock.patch.object(model_zoo().model_store, "download", side_effect=AssertionError("a download"))
    with tempfile.TemporaryDirectory() as folder, no_download:
        trainer = Trainer(load_config(settings, quiet=True, experiment_dir=folder), data=(images, np.arange(2)))
        head = head_names(trainer.network, CLASSES)[0]
        before = trainer.inspector.parameter(head)
        summary = trainer.train()
        after = trainer.inspector.parameter(head)
        if (summary.global_step, summary.skipped_steps, len(after)) != (1, 0, CLASSES) or (before == after).all():
            raise AssertionError(f"{head} {after.shape} was not trained")

        exportable = trainer.task.exportable(trainer.network)
        logits = _with_settled_statistics(trainer.network, exportable.inputs["data"])
        if not np.ptp(logits, axis=0).max() > TOLERANCE * np.abs(logits).max(initial=1):
            raise AssertionError("the outputs hardly depend on the picture, so checking the export would prove nothing")
        return export(exportable, mx.cpu(), "onnx", Path(folder, "model.onnx"), {}).largest_difference


def _with_settled_statistics(network: Any, inputs: np.ndarray) -> np.ndarray:
    """The outputs, once each batch norm scales by what it is given. After one step, signals would vanish or explode."""

    def settle(norm: Any, given: Any) -> None:
        norm.running_mean.data()[:] = 0
        norm.running_var.data()[:] = float(np.square(given[0].asnumpy()).mean())

    hooks = [block.register_forward_pre_hook(settle) for _, block in blocks(network) if isinstance(block, BATCH_NORMS)]
    with eager(network):
        outputs = network(mx.nd.array(inputs)).asnumpy()
    for hook in hooks:
        hook.detach()
    return outputs


def _record(name: str, results: Path) -> None:
    start, result = time.process_time(), dict[str, Any](name=name, side=smallest_side(name))
    try:
        result["difference"] = check(name)
    except Exception as error:  # GluonCV's networks fail in many ways
        result["error"] = f"{type(error).__name__}: {error}"
    result["seconds"] = round(time.process_time() - start, 1)
    with results.open("a") as file:
        print(json.dumps(result), file=file)
    print(*result.values(), flush=True)


def _passed(results: Path) -> set[str]:
    rows = map(json.loads, results.read_text().splitlines() if results.exists() else [])
    return {row["name"] for row in rows if "error" not in row}


def main(results: Path, names: list[str]) -> int:
    everything = list(model_zoo().get_model_list())
    for name in sorted(set(names) - _passed(results), key=names.index):
        if not (child := os.fork()):  # a process for each, so that its memory is freed and a crash ends only one
            _record(name, results)
            os._exit(0)
        os.waitpid(child, 0)
    failed = [name for name in names if name not in _passed(results)]
    others = [name for name in everything if name not in NETWORKS]
    unexplained = [name for name in others if not why_not_offered(name)]
    print(f"{len(names) - len(failed)} of {len(names)} classifiers passed. Failed: {', '.join(failed) or 'none'}.")
    print(f"Of GluonCV's {len(everything)} names, {len(others) - len(unexplained)} are refused with a reason.")
    print(f"Neither offered nor explained: {', '.join(unexplained) or 'none'}.")
    return 1 if failed or unexplained else 0


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= ZOO.keys():
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:] or list(ZOO)))
