"""Each mode, as the text that it leaves on standard output."""

import sys

from trainer.config import Config
from trainer.report.tables import test_report
from trainer.trainer import Trainer


def run_mode(config: Config) -> str:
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
