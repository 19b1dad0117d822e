import numpy as np


def settings(folder):
    """A bright spot at some place on a circle: one number describes it, and no two linear components do."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (240, 1, 1))
    down, across = np.mgrid[:8, :8] - 3.5
    spots = np.exp(-((down - 2.5 * np.sin(angles)) ** 2 + (across - 2.5 * np.cos(angles)) ** 2) / 3).astype("float32")
    np.savez(folder / "spots.npz", x_train=spots[:200], x_test=spots[200:])
    network = {"name": "autoencoder", "args": {"hidden": [48, 24], "code": 2}}
    run = {"batch_size": 12, "epochs": 20, "lr": 0.01, "epochs_per_val": 10, "save_every_epochs": 0}
    return {"task": "autoencoder", "data": str(folder / "spots.npz"), "network": network, **run}


def learned(summary):
    return summary.metrics["test"]["mse"] < 0.005  # PCA leaves 0.01
