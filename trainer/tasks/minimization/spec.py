"""The spec and settings of a function's minimisation."""

from dataclasses import dataclass
from typing import Any

from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec

_FUNCTIONS = ("branin", "hartmann6", "quadratic", "sigmoid-fit")


@dataclass(frozen=True)
class MinimizationSettings:
    """Minimisation"""

    starts: int = setting(16, "points that descend side by side", flag="starts", least=1, most=10_000)
    dimensions: int | None = setting(
        None, "coordinates of a point (default: by the function, bounds or first start)", flag="dimensions", least=1
    )
    lower: tuple[float, ...] = setting((), "one bound, or one for each coordinate", flag="lower", metavar="X")
    upper: tuple[float, ...] = setting((), "as --lower is", flag="upper", metavar="X")
    first_start: tuple[float, ...] = setting((), "the first start's coordinates (default: drawn like the rest)")
    spread: float = setting(1.0, "without bounds, how far starts lie from the first, or from 0", above=0)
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
