import numpy as np
import pytest

from tests.optim.support import apply, optimizer_for
from tests.support import assert_close
from trainer.optim.rules import RULES

STAGES = [
    {"weight_decay": 0.1, "clip_value": 0.8, "clip_norm": 5, "clip_global_norm": 4, "ema": 0.5},
    {"weight_decay": 0.1, "clip_global_norm": 1, "optimizer.decay_after_clip": True, "optimizer.prune_below": 0.3},
    {"weight_decay": 0.1, "clip_value": [-0.2, 1], "clip_when": "before", "optimizer.period": 2, "accum_mode": "sum"},
]


@pytest.mark.parametrize("stages", STAGES)
@pytest.mark.parametrize("rule", RULES)
def test_the_fused_update_is_the_plain_one(rule, stages):
    def trained(fused):
        random = np.random.default_rng(0)
        variables = {"weight": random.standard_normal((9, 11), np.float32), "bias": np.zeros(3, np.float32)}
        optimizer = optimizer_for(variables, stages, optimizer=rule, lr=0.05, decoupled_decay=0.01, fused=fused)
        gradients = {name: np.empty_like(values) for name, values in variables.items()}
        for _ in range(6):
            for values in gradients.values():  # in the same memory each time, as MXNet has them
                random.standard_normal(dtype=np.float32, out=values)
            apply(optimizer, variables, gradients)
        return variables | {f"average {name}": values for name, values in optimizer.averages(variables).items()}

    assert_close(trained(True), trained(False), 2e-6)
