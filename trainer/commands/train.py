"""Training and resuming, and the modes that ask the Trainer one question: --only-test, --summary, --write-solver."""

import logging
import sys

from trainer.base.errors import Interrupted
from trainer.commands.next_steps import next_steps
from trainer.config import Config
from trainer.report.summary import Status, Summary
from trainer.report.tables import test_report
from trainer.trainer import Trainer

log = logging.getLogger(__name__)


def run(config: Config) -> str:
    mode, trainer = config.mode, Trainer(config, compare_networks=True)
    if mode.summary:
        return trainer.describe()
    if mode.write_solver:
        trainer.write_solver(mode.write_solver)
        return ""
    if not mode.tests:
        summary = _train(trainer)
        return summary.to_json() if mode.json else ""
    summary = trainer.test()
    if not mode.json:
        return test_report(summary)
    if not mode.quiet:
        print(test_report(summary), file=sys.stderr)
    return summary.to_json()


def _train(trainer: Trainer) -> Summary:
    try:
        summary = trainer.train()
    except Interrupted:
        _suggest(trainer, "interrupted")
        raise
    _suggest(trainer, summary.status)
    return summary


def _suggest(trainer: Trainer, status: Status) -> None:
    if not trainer.config.mode.quiet and (text := next_steps(trainer, status)):
        log.info("%s", text)
