"""Each mode is a module here, whose `run(config)` returns the text that it leaves on standard output."""

import importlib

from trainer.config import Config
from trainer.report.console import Console

_OWN_MODULE = ("--predict", "--export", "--compare", "--find-lr", "--benchmark")


def run_mode(config: Config) -> str:
    """Only the chosen mode is imported, as not all of them need MXNet."""
    name = next((flag[2:].replace("-", "_") for flag in config.mode.chosen if flag in _OWN_MODULE), "train")
    with Console(config.mode.quiet).listening():
        return importlib.import_module(f"trainer.commands.{name}").run(config)
