"""The defaults of a task on a table, which follow from the data."""

import math
from typing import Any

from data.tables.encodings import Characters, Encoding, SparseFeatures
from trainer.config import Config

_STEPS = 3000
_LEAVES_IN_A_TREE = 50_000  # 100 such trees take 80 MB
_WIDE_INPUT = 2000


def table_defaults(config: Config, network: str, inputs: Encoding, rows: int) -> dict[str, Any]:
    if network == "forest":
        return {"network.name": network, "data.batch_size": 64 if inputs.width > _WIDE_INPUT else 1024}
    batch_size = 32 if rows < 5000 else 128
    steps_per_epoch = math.ceil(rows / (config.data.batch_size if "data.batch_size" in config.given else batch_size))
    return {
        "network.name": network,
        "data.batch_size": batch_size,
        "run.epochs": min(max(math.ceil(_STEPS / steps_per_epoch), 10), 60),
        "optimizer.lr": 0.003,
        "schedule.name": "cosine",
    }


def network_arguments(config: Config, inputs: Encoding, rows: int) -> dict[str, Any]:
    """The user's network arguments, together with those that follow from the data."""
    name, defaults = config.network.name, dict[str, Any]()
    if name == "mlp":
        is_wide = isinstance(inputs, SparseFeatures) and inputs.width > _WIDE_INPUT
        defaults = {"hidden": [64] if is_wide else [128, 128]}
    elif name == "forest":
        defaults = {"min_samples_leaf": math.ceil(rows / _LEAVES_IN_A_TREE)}
    return defaults | config.network.args | ({"characters": inputs.width} if isinstance(inputs, Characters) else {})
