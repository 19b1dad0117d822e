def settings(folder):
    policy = {"episodes_per_epoch": 32, "val_episodes": 6, "test_episodes": 10, "max_steps": 60}
    network = {"name": "mlp", "args": {"hidden": [16]}}
    return {"data": "CartPole-v1", "network": network, "policy": policy, "batch_size": 8, "epochs": 4, "lr": 0.05}


def learned(summary):
    """A pole that is pushed at random falls after about 22 steps."""
    return summary.metrics["test"]["return"] > 55
