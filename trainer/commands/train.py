"""Training and resuming, and the modes that ask the Trainer one question: --only-test, --summary, --write-solver."""

import sys

from trainer.config import Config
from trainer.report.tables import test_report
from trainer.trainer import Trainer


def run(config: Config) -> str:
    mode, trainer = config.mode, Trainer(config)
    if mode.summary:
        return trainer.describe()
    if mode.write_solver:
        trainer.write_solver(mode.write_solver)
        return ""
    if not mode.tests:
        summary = trainer.train()
        return summary.to_json() if mode.json else ""
    summary = trainer.test()
    if not mode.json:
        return test_report(summary)
    if not mode.quiet:
        print(test_report(summary), file=sys.stderr)
    return summary.to_json()
