"""Each mode is a module here, whose `run(config)` returns the text that it leaves on standard output."""

import importlib

from trainer.config import Config
from trainer.report.console import Console

_MODULES = {"--predict": "predict", "--export": "export", "--compare": "compare", "--find-lr": "find_lr"}


def run_mode(config: Config) -> str:
    """Only the chosen mode is imported, as not all of them need MXNet."""
    name = _MODULES.get(next(iter(config.mode.chosen), ""), "train")
    with Console(config.mode.quiet).listening():
        return importlib.import_module(f"trainer.commands.{name}").run(config)
