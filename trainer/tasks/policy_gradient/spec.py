"""The spec and settings of a policy gradient."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from networks.catalog import MLP
from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec


@dataclass(frozen=True)
class PolicySettings:
    """Policy gradient"""

    discount: float = setting(
        0.99, "multiply a reward by this for each move that it lies in the future", flag="discount", least=0, most=1
    )
    entropy_bonus: float = setting(
        0.0, "the weight of the actions' entropy in the loss; more keeps the policy exploring", least=0
    )
    episodes_per_epoch: int = setting(80, "episodes in an epoch; each step plays --batch-size of them", least=1)
    val_episodes: int = setting(30, "episodes in each validation; 0: no validation", least=0)
    test_episodes: int = setting(100, "episodes in the test; 0: no test", least=0)
    evaluation: Literal["greedy", "sampled"] = setting(
        "greedy", "whether validation and the test take the likeliest action, or draw one"
    )
    max_steps: int | None = setting(
        None, "the most moves in an episode (default: the environment's limit, else 1000)", least=1
    )
    args: dict[str, Any] = setting(dict, "keyword arguments of the environment")


def _recognise_environment(source: str) -> str | None:
    is_id = re.fullmatch(r"([\w.]+:)?[\w/-]+-v\d+", source) and not Path(source).exists()
    return "it is named like an environment" if is_id else None


SPECS = [
    TaskSpec(
        name="policy-gradient",
        data_kind="environment",
        task_class="trainer.tasks.policy_gradient.task:PolicyGradient",
        metrics={"return": "max"},
        scoring_settings={
            "policy.val_episodes": (),
            "policy.max_steps": (),
            "policy.args": (),
            "policy.discount": ("loss",),
            "policy.entropy_bonus": ("loss",),
        },
        networks={"mlp": MLP},
        sections={"policy": PolicySettings},
        recognises=_recognise_environment,
    )
]
