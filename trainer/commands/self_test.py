"""--self-test: whether this machine's devices keep the promises."""

from trainer.base.errors import TrainerError
from trainer.config import Config
from trainer.tools.self_test import self_test


def run(config: Config) -> str:
    found = self_test(config)
    if found.failed:
        error = TrainerError(f"The self-test failed in: {', '.join(found.failed)}.\n{found}")
        error.summary = found
        raise error
    return found.to_json() if config.mode.json else str(found)
