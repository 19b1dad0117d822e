from tests.support import photos

NO_NOISE = {"network.args": {"dropout": 0.0}}


def settings(folder):
    photos(folder / "train", count=24, size=(8, 8))
    photos(folder / "test", count=6, size=(8, 8), seed=1)
    network = {"name": "cnn", "args": {"channels": [4], "hidden": [8], "dropout": 0.1}}
    return {"data": str(folder), "network": network, "augment": "flip", "batch_size": 8, "epochs": 6, "lr": 0.01}


def learned(summary):
    return summary.metrics["test"]["accuracy"] == 1
