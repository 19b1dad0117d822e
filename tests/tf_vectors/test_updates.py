import re

import numpy as np

from tests.optim.support import apply, given_to, optimizer_for
from tests.tf_vectors.replay import (
    check,
    check_all,
    clip_settings,
    each_case,
    every_executor,
    gradients,
    optimizer_settings,
    schedule_settings,
    tensors,
)
from trainer.optim.gradients import Rows, Weighted, average_towers, dense, global_norm
from trainer.optim.stages import run_stages


def check_slots(case, optimizer):
    state, expected = optimizer.groups[0].rule_state, case["expected"]
    slots = optimizer.executor.fetch(state.slots)
    for slot, by_variable in expected["slots"].items():
        for name, values in by_variable.items():
            untouched = np.full(np.shape(values), state.rule.initial_slots()[slot])
            check(case, slots[name][slot] if name in slots else untouched, values, f"{slot} of {name}")
    if "beta1_power" in expected:
        for power, name in zip(state.rule.powers(state.count + 1), ("beta1_power", "beta2_power"), strict=True):
            check(case, power, expected[name], name)


@each_case("optimizers", "sparse")
@every_executor
def test_optimizer(case, executor):
    inputs, expected = case["inputs"], case["expected"]
    settings = optimizer_settings(case["rule"], case["hyperparameters"]["arguments"])
    if rates := inputs.get("learning_rates"):
        arguments = {"boundaries": list(range(len(rates) - 1)), "values": rates}
        settings |= schedule_settings("piecewise_constant", arguments)

    variables = tensors(inputs["variables"])
    optimizer = optimizer_for(variables, settings, executor=executor)
    for step, after in zip(inputs["gradients"], expected["variables"], strict=True):
        apply(optimizer, variables, gradients(step))
        check_all(case, variables, after)
    check_slots(case, optimizer)

    if "lazy" in expected:
        assert optimizer.groups[0].rule_state.rule.lazy == expected["lazy"]
        variables = tensors(inputs["variables"])
        optimizer = optimizer_for(variables, settings, executor=executor)
        for step in inputs["gradients"]:
            apply(optimizer, variables, {name: dense(rows) for name, rows in gradients(step).items()})
        check_all(case, variables, expected["final_variables_if_dense"])


@each_case("clipping")
@every_executor
def test_clipping(case, executor):
    def numbered(values):
        return gradients({str(index): value for index, value in enumerate(values)})

    given, expected = numbered(case["inputs"]["gradients"]), case["expected"]
    variables = {"w": np.zeros(1)}
    optimizer = optimizer_for(variables, clip_settings(case["rule"], case["hyperparameters"]), executor=executor)
    given, stages, fetch = given_to(optimizer.executor, given), optimizer.groups[0].after, optimizer.executor.fetch
    with np.errstate(all="ignore"):
        clipped, wanted = run_stages(stages, given, variables), numbered(expected["gradients"])
        if "global_norm" in expected:
            check(case, fetch(global_norm(given)), expected["global_norm"])
    assert clipped.keys() == wanted.keys()
    for name, gradient in wanted.items():
        if isinstance(gradient, Rows):
            np.testing.assert_array_equal(fetch(clipped[name].indices), gradient.indices)
            check(case, fetch(clipped[name].values), gradient.values)
        else:
            check(case, fetch(dense(clipped[name])), gradient)
    if "gradients_if_dense" in expected:
        summed = {name: dense(gradient) for name, gradient in given.items()}
        check_all(case, fetch(run_stages(stages, summed, variables)), numbered(expected["gradients_if_dense"]))


@each_case("schedules")
def test_schedule(case):
    inputs, expected = case["inputs"], case["expected"]
    optimizer = optimizer_for({"w": np.zeros(1)}, schedule_settings(case["rule"], case["hyperparameters"]))
    first = 1 if case["rule"].startswith("sockeye") else 0
    validations, cuts = inputs.get("improved", []), []
    for step, rate in zip(inputs["steps"], expected["learning_rates"], strict=True):
        while len(cuts) < len(validations):
            optimizer.global_step = (len(cuts) + 1) * case["hyperparameters"]["updates_per_checkpoint"]
            if optimizer.global_step > step - first:
                break
            cuts.append(bool(optimizer.observe(validations[len(cuts)])))
        optimizer.global_step = step - first
        check(case, optimizer.rates()["main"], rate, f"step {step}")
    assert cuts == expected.get("reduced", [])


def any_of(names):
    return f"^({'|'.join(map(re.escape, sorted(names)))})$"


def pipeline_settings(hyperparameters):
    settings, rules = optimizer_settings(**hyperparameters["optimizer"]), []
    for stage in hyperparameters["stages"]:
        rule, arguments = stage["rule"], stage["arguments"]
        if rule.startswith("clip_by"):
            settings |= clip_settings(rule, arguments)
        elif rule == "accumulate":
            settings |= {"optimizer.period": arguments["accum_count"], "accum_mode": arguments["reduction"]}
            settings |= {"clip_when": "before" if any(name.startswith("clip_by") for name in rules) else "after"}
        elif rule == "freeze_zero_weights":
            settings |= {"optimizer.freeze_zero_weights": arguments["zero_threshold"]}
        elif rule == "prune_small_weights":
            settings |= {"optimizer.prune_below": arguments["threshold"]}
            settings |= {"optimizer.prune_pattern": any_of(arguments["variables"])}
        else:
            assert rule == "average_towers"
        rules.append(rule)
    return settings


@each_case("pipelines")
@every_executor
def test_pipeline(case, executor):
    """Each var_list is a group with a loss of its own, and all share one optimizer."""
    variables, expected = tensors(case["inputs"]["variables"]), case["expected"]
    calls = [
        (call.get("var_list", list(variables)), average_towers([Weighted(gradients(t), 1) for t in call["towers"]]))
        for call in case["inputs"]["calls"]
    ]
    patterns = dict.fromkeys(any_of(names) for names, _ in calls)
    groups = [{"pattern": pattern, "loss": pattern, "share_optimizer": True} for pattern in patterns]
    frozen = variables.keys() - {name for names, _ in calls for name in names}
    settings = pipeline_settings(case["hyperparameters"]) | {"update.groups": groups}
    optimizer = optimizer_for(variables, settings, executor=executor, frozen=frozen)
    for number, (names, batch) in enumerate(calls):
        check(case, optimizer.rates()[any_of(names)], expected["learning_rates"][number])
        apply(optimizer, variables, batch, loss=any_of(names))
        assert optimizer.global_step == expected["global_steps"][number]
        check_all(case, variables, expected["variables"][number])
    check_slots(case, optimizer)

    # The same accumulation as --accum-steps, where all its batches belong to one update.
    if (count := settings.pop("optimizer.period", None)) and len(patterns) == 1:
        variables = tensors(case["inputs"]["variables"])
        optimizer = optimizer_for(variables, settings, executor=executor, accum_steps=count, frozen=frozen)
        for end in range(count, len(calls) + 1, count):
            apply(optimizer, variables, *(batch for _, batch in calls[end - count : end]), loss=next(iter(patterns)))
            assert optimizer.global_step == expected["global_steps"][end - 1]
            check_all(case, variables, expected["variables"][end - 1])
