"""The spec and settings of a function's minimisation."""

from dataclasses import dataclass
from typing import Any

from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec

_FUNCTIONS = ("branin", "hartmann6", "quadratic", "sigmoid-fit")


@dataclass(frozen=True)
class MinimizationSettings:
    """Minimisation"""

    starts: int = setting(
        16, "the number of starting points, which all move in every step", flag="starts", least=1, most=10_000
    )
    dimensions: int | None = setting(
        None,
        "the number of coordinates of a point (default: by the function, the bounds or first_start)",
        flag="dimensions",
        least=1,
    )
    lower: tuple[float, ...] = setting(
        (), "the lower bound: one for all coordinates, or one for each", flag="lower", metavar="X"
    )
    upper: tuple[float, ...] = setting(
        (), "the upper bound: one for all coordinates, or one for each", flag="upper", metavar="X"
    )
    first_start: tuple[float, ...] = setting(
        (), "the coordinates of the first starting point (default: random, like the others)"
    )
    spread: float = setting(
        1.0, "without bounds: how far the starting points may lie from first_start, or else from 0", above=0
    )
    args: dict[str, Any] = setting(dict, "keyword arguments of the function")


SPECS = [
    TaskSpec(
        name="minimization",
        data_kind="function",
        task_class="trainer.tasks.minimization.task:Minimization",
        metrics={"objective": "min"},
        scoring_settings={"minimization.dimensions": (), "minimization.args": ()},
        sections={"minimization": MinimizationSettings},
        recognises=lambda source: "it is a built-in function" if source in _FUNCTIONS else None,
    )
]
