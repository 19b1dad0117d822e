def settings(folder):
    return {"data": "hartmann6", "starts": 7, "train_steps": 200, "lr": 0.1}


def learned(summary):
    return abs(summary.metrics["test"]["objective"] + 3.32237) < 1e-4
