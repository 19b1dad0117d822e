"""Each mode is a module here, whose `run(config)` returns the text that it leaves on standard output."""

import importlib
import logging
from collections.abc import Iterable

from trainer.config import Config
from trainer.report.console import Console

log = logging.getLogger(__name__)

_OWN_MODULE = ("--predict", "--export", "--compare", "--find-lr", "--sweep", "--benchmark", "--self-test")


def run_mode(config: Config, notes: Iterable[tuple[int, str]] = ()) -> str:
    """Only the chosen mode is imported, as not all of them need MXNet. `notes` on the flags open its log."""
    name = next((flag[2:].replace("-", "_") for flag in config.mode.chosen if flag in _OWN_MODULE), "train")
    with Console(config.mode.quiet).listening():
        for level, text in notes:
            log.log(level, "%s", text)
        return importlib.import_module(f"trainer.commands.{name}").run(config)
