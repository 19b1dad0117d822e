"""Which settings change what a metric measures. Two runs' scores compare only where those agree."""

from trainer.config.schema import SETTINGS
from trainer.tasks import find_spec


def settings_behind(metric: str, task: str | None, data_kind: str | None) -> list[str]:
    family, spec = metric.partition("/")[0], find_spec(task, data_kind)
    keys = [key for key in SETTINGS if family == "loss" and key.startswith("loss.")]
    own = spec.scoring_settings.items() if spec else ()
    return keys + [key for key, metrics in own if not metrics or family in metrics]


def is_built_in(metric: str, task: str | None, data_kind: str | None) -> bool:
    """If not, the user's own code may define it."""
    spec = find_spec(task, data_kind)
    return metric.partition("/")[0] in ("loss", *(spec.metrics if spec else ()))
