"""What the recorded TensorFlow cases leave out: decay, averages, sparsity, copies, groups and durations."""

import numpy as np
import pytest

from tests.optim.support import EXECUTORS, apply, arrays, optimizer_for
from trainer import InputError
from trainer.checkpoints.formats import encode_state
from trainer.optim.gradients import Rows, Weighted
from trainer.optim.optimizer import NotFiniteError

SGD = {"optimizer": "sgd", "lr": 1}


def after(variables, gradients, **settings):
    apply(optimizer_for(variables, SGD, settings), variables, gradients)
    return {name: pytest.approx(values.tolist(), rel=1e-5) for name, values in variables.items()}


def test_l2_spares_biases_unless_told():
    zero = arrays(w=[0], bias=[0])
    assert after(arrays(w=[2], bias=[2]), zero, weight_decay=0.25) == {"w": [1.5], "bias": [2]}
    assert after(arrays(w=[2], bias=[2]), zero, weight_decay=0.25, **{"optimizer.decay_all": True})["bias"] == [1.5]


def test_l2_is_clipped_with_the_gradient():
    assert after(arrays(w=[10]), arrays(w=[1]), weight_decay=1, clip_value=2) == {"w": [8]}


@pytest.mark.parametrize(("scale", "decay"), [("constant", 0.1), ("rate", 0.001), ("schedule", 0.05)])
def test_decoupled_decay_bypasses_adam(scale, decay):
    settings = {"optimizer": "adamw", "lr": 0.02, "warmup_steps": 2, "optimizer.decoupled_scale": scale}
    assert after(arrays(w=[1]), arrays(w=[5]), decoupled_decay=0.1, **settings) == {"w": [1 - decay - 0.01]}


@pytest.mark.parametrize(("warmup", "decay"), [(False, 0.75), (True, 2 / 11)])
def test_moving_average(warmup, decay):
    variables = arrays(w=[4])
    optimizer = optimizer_for(variables, SGD, {"ema": 0.75, "update.ema_warmup": warmup})
    apply(optimizer, variables, arrays(w=[4]))
    assert optimizer.averages(variables)["w"] == pytest.approx([4 * decay])


def test_checkpoint_average_is_of_now_and_the_last_validations():
    variables, means = arrays(w=[0]), {}
    optimizer = optimizer_for(variables, SGD, average_checkpoints=3)
    for step in range(1, 46):
        apply(optimizer, variables, arrays(w=[-1]))
        means[step] = optimizer.averages(variables)["w"][0]
    assert [means[step] for step in (5, 10, 20, 40, 45)] == pytest.approx([5, 10, 15, 30, (30 + 40 + 45) / 3])


def test_sparsity_rises_to_its_target_and_holds():
    random = np.random.default_rng(0)
    variables = arrays(w=random.normal(size=(10, 10)), bias=np.ones(10))
    ramp = {"target": 0.8, "begin": 10, "end": "3 epochs", "every": 5}
    optimizer = optimizer_for(variables, optimizer="momentum", sparsity=ramp, ema=0.5)
    zeros = {}
    for step in range(1, 51):
        apply(optimizer, variables, arrays(w=random.normal(size=(10, 10)), bias=np.ones(10)))
        zeros[step] = variables["w"] == 0
    assert [zeros[step].sum() for step in (9, 20, 24, 30, 50)] == [0, 70, 70, 80, 80]
    assert (zeros[30] == zeros[50]).all()
    assert ((optimizer.averages(variables)["w"] == 0) == zeros[50]).all()
    assert variables["bias"].all()


@pytest.mark.parametrize(("blend", "targets"), [(1, [0, 2, 2, 4]), (0.5, [0, 1, 1, 2.5])])
def test_copies_between_scopes(blend, targets):
    variables = arrays(**{"online.w": [0], "target.w": [9]})
    copies = [{"source": "online", "target": "target", "every": 2, "blend": blend}]
    optimizer = optimizer_for(variables, SGD, {"update.copies": copies}, frozen=["target.w"])
    for target in targets:
        apply(optimizer, variables, arrays(**{"online.w": [-1]}))
        assert variables["target.w"] == [target]


def test_a_group_has_its_own_rule_rate_clipping_and_period():
    variables = arrays(body=[0], head=[0])
    own = {"name": "momentum", "lr": 0.5, "clip_value": 2, "clip_when": "before", "period": 2}
    optimizer = optimizer_for(variables, SGD, {"update.groups": [{"pattern": "head", "optimizer": own}]})
    heads = []
    for gradient in 10, 1, 1, 1:
        apply(optimizer, variables, arrays(body=[gradient], head=[gradient]))
        heads.append(variables["head"][0])
    assert heads == pytest.approx([0, -0.75, -0.75, -0.75 - 0.5 * (0.9 * 1.5 + 1)])
    assert (variables["body"], optimizer.global_step) == ([-13], 4)


@pytest.mark.parametrize(("mode", "moved"), [("mean", (3 * 1 + 1 * 5) / 4), ("sum", 6)])
def test_accumulation_of_sparse_gradients(mode, moved):
    variables = arrays(table=[[0], [0]])
    optimizer = optimizer_for(variables, SGD, accum_steps=2, accum_mode=mode)
    rows = [Rows(np.array([1]), np.array([[value]], np.float32), (2, 1)) for value in (1, 5)]
    apply(optimizer, variables, Weighted({"table": rows[0]}, 3), Weighted({"table": rows[1]}, 1))
    assert (variables["table"].tolist(), optimizer.global_step) == ([[0], [-moved]], 1)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "settings", [{}, {"clip_value": 1}, {"clip_value": 1, "clip_when": "before"}, {"optimizer.period": 3}]
)
@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_gradient_that_is_not_finite_changes_nothing(settings, bad, executor):
    variables = arrays(a=[1], b=[1])
    optimizer = optimizer_for(variables, settings, ema=0.5, executor=executor)
    apply(optimizer, variables, arrays(a=[1], b=[1]))
    before = encode_state(optimizer.state_dict() | variables)
    with pytest.raises(NotFiniteError, match="the gradient of b"):
        apply(optimizer, variables, arrays(a=[1], b=[bad]))
    assert encode_state(optimizer.state_dict() | variables) == before


def test_durations_in_epochs():
    optimizer = optimizer_for(arrays(w=[0]), SGD, warmup_steps="0.4 epochs", lr_decay_epochs=[2, 5])
    rate = optimizer.groups[0].rate
    assert [rate(step) for step in (0, 3, 19, 20, 50)] == pytest.approx([0.25, 1, 1, 0.1, 0.01])


@pytest.mark.parametrize(
    "settings",
    [
        {"update.groups": [{"pattern": "typo"}]},
        {"sparsity": {"target": 0.5, "pattern": "typo"}},
        {"update.copies": [{"source": "w", "target": "typo"}]},
        {"optimizer.prune_below": 0.1, "optimizer.prune_pattern": "typo"},
    ],
)
def test_a_pattern_must_match(settings):
    with pytest.raises(InputError, match=r"matches no parameter\. It can match: w"):
        optimizer_for(arrays(w=[0]), settings)
