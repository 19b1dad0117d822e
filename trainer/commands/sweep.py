"""--sweep: a search for the best settings, in which each trial is an ordinary run."""

import logging
from pathlib import Path

from trainer.base.errors import Interrupted
from trainer.base.streams import forgiving_streams
from trainer.checkpoints.folder import fresh_path
from trainer.commands.next_steps import command_for
from trainer.commands.program import program
from trainer.config import Config
from trainer.report.console import Console
from trainer.tools.sweep.folder import SweepFolder
from trainer.tools.sweep.start import start_sweep
from trainer.tools.sweep.worker import Worker

log = logging.getLogger(__name__)


def run(config: Config) -> str:
    mode = config.mode
    folder = SweepFolder(Path(mode.experiment_dir).expanduser() if mode.experiment_dir else fresh_path())
    console = Console(mode.quiet, warns_once=True)  # every trial reads the data, and finds the same faults in it
    with console.listening(), forgiving_streams():
        worker = Worker(start_sweep(config, folder), folder, console)
        try:
            results = worker.work()
        except Interrupted:
            log.info("Interrupted. To carry on:\n%s --resume", command_for(folder.path))
            raise
    return results.to_json() if mode.json else results.as_text(folder.path, program())
