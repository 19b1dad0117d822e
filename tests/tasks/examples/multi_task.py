import numpy as np

from tests.support import photos


def settings(folder):
    for split, count, seed in ("train", 12, 0), ("test", 4, 1):
        photos(folder / "pets" / split, classes=("cat", "dog", "eel"), count=count, size=(8, 8), seed=seed)
    sides = np.arange(40) % 2
    halves = np.random.default_rng(0).integers(0, 100, (40, 6, 6), np.uint8)
    halves[sides == 0, :, :3] += 150
    halves[sides == 1, :, 3:] += 150
    np.savez(folder / "halves.npz", x_train=halves[:30], y_train=sides[:30], x_test=halves[30:], y_test=sides[30:])
    heads = {"pet": {}, "coat": {"groups": {"fur": ["cat", "dog"], "none": ["eel"]}}, "side": {"weight": 0.5}}
    controller = {"pattern": "^controller", "optimizer": {"clip_norm": 0.01, "clip_when": "before", "period": 2}}
    return {
        "task": "multi-task",
        "data": str(folder / "pets"),
        "multi_task": {"heads": heads, "data": {"side": str(folder / "halves.npz")}},
        "network": {"name": "multi_task", "args": {"channels": [4], "hidden": [16], "modules": 2, "module_units": 16}},
        "update.groups": [controller],
        "batch_size": 8,
        "epochs": 5,
        "lr": 0.01,
    }


def learned(summary):
    return all(summary.metrics["test"][f"accuracy/{head}"] == 1 for head in ("pet", "coat", "side"))
