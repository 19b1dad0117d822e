"""--sweep: a search for the best settings, in which each trial is an ordinary run."""

from pathlib import Path

from trainer.base.streams import forgiving_streams
from trainer.checkpoints.folder import fresh_path
from trainer.config import Config
from trainer.report.console import Console
from trainer.tools.sweep.folder import SweepFolder
from trainer.tools.sweep.start import start_sweep
from trainer.tools.sweep.worker import Worker


def run(config: Config) -> str:
    mode = config.mode
    folder = SweepFolder(Path(mode.experiment_dir).expanduser() if mode.experiment_dir else fresh_path())
    sweep, console = start_sweep(config, folder), Console(mode.quiet)
    with console.listening(), forgiving_streams():
        results = Worker(sweep, folder, console).work()
    return results.to_json() if mode.json else results.as_text(folder.path)
