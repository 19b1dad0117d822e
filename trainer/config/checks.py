"""Settings that are each valid but wrong together, and names that need no MXNet to be checked."""

from networks.catalog import check_loss_name, check_network_name
from networks.initializers import build_initializer
from trainer.base.errors import InputError
from trainer.config.schema import Config
from trainer.optim.assembly import check_settings


def check_config(config: Config) -> None:
    mode = config.mode
    modes = {
        "--resume": mode.resume,
        "--only-test": mode.tests,
        "--summary": mode.summary,
        "--write-solver": mode.write_solver,
    }
    # Older scripts test with `--resume True --only_test True`: there, --resume only says to load weights.
    chosen = [flag for flag, value in modes.items() if value and not (flag == "--resume" and mode.tests)]
    if len(chosen) > 1:
        raise InputError(f"{' and '.join(chosen)} are different modes: give one of them.")
    if mode.epoch_test and mode.checkpoint_epoch is None:
        raise InputError("--epoch-test needs --checkpoint-epoch, the epoch to score (counted from 0).")
    if mode.checkpoint_epoch is not None and not (mode.resume or mode.tests):
        raise InputError("--checkpoint-epoch needs --resume or --epoch-test.")
    if mode.checkpoint and not mode.tests:
        raise InputError("--checkpoint goes with --only-test. To train from a checkpoint's weights, use --init-from.")
    if mode.checkpoint and mode.checkpoint_epoch is not None:
        raise InputError("Give --checkpoint or --checkpoint-epoch, not both.")
    if config.run.epochs and config.run.train_steps:
        raise InputError("Give the run's length by --epochs or by --train-steps, not both.")
    if config.network.name:
        check_network_name(config.network.name)
    check_loss_name(config.loss.name, config.loss.label_smoothing)
    build_initializer(config.network.initializer, config.network.initializer_args)
    check_settings(config.optimizer, config.schedule, config.update)
