"""Settings that are each valid but wrong together, and names that need no MXNet to be checked."""

from networks.catalog import check_loss_name, is_symbol_file
from networks.initializers import build_initializer
from trainer.base.errors import InputError, unknown_name
from trainer.config.schema import SETTINGS, Config
from trainer.optim.assembly import check_settings
from trainer.tasks import SPECS, check_network_name


def check_config(config: Config) -> None:
    mode = config.mode
    if len(mode.chosen) > 1:
        raise InputError(f"{' and '.join(mode.chosen)} are different modes: give one of them.")
    if mode.output and not (mode.predict or mode.export or mode.compare or mode.find_lr):
        raise InputError(
            "--output goes with --predict, --export, --compare or --find-lr. A run goes to --experiment-dir."
        )
    if (mode.submission or mode.top_k > 1) and not mode.predict:
        raise InputError("--submission and --top-k go with --predict.")
    if config.given & {"mode.synthetic", "mode.benchmark_steps", "mode.benchmark_warmup"} and not mode.benchmark:
        raise InputError("--synthetic, --benchmark-steps and --benchmark-warmup go with --benchmark.")
    if mode.trials and not mode.sweep:
        raise InputError("--trials goes with --sweep, or with --resume in a sweep's folder.")
    if mode.sweep and (mode.stop_at_step is not None or mode.checkpoint_epoch is not None):
        raise InputError("--stop-at-step and --checkpoint-epoch are for one run, and not for a sweep.")
    if mode.sweep and mode.resume and not mode.experiment_dir:
        raise InputError("--resume needs --experiment-dir, the folder of the sweep.")
    if mode.epoch_test and mode.checkpoint_epoch is None:
        raise InputError("--epoch-test needs --checkpoint-epoch, the epoch to score (counted from 0).")
    if mode.checkpoint_epoch is not None and not (mode.resume or mode.uses_checkpoint):
        raise InputError("--checkpoint-epoch needs --resume or --epoch-test.")
    if mode.checkpoint and not mode.uses_checkpoint:
        raise InputError(
            "--checkpoint goes with --only-test, --predict or --export. "
            "To train on from one, use --continue-from, or for its weights alone --init-from."
        )
    if config.uses_weights_without_run:
        has_epochs = is_symbol_file(config.network.name or "") and not config.network.pretrained
        if mode.checkpoint or (mode.checkpoint_epoch is not None and not has_epochs):
            raise InputError("Without --experiment-dir there are no checkpoints. Name the weights with --pretrained.")
    if mode.checkpoint and mode.checkpoint_epoch is not None:
        raise InputError("Give --checkpoint or --checkpoint-epoch, not both.")
    if config.network.continue_from and config.network.init_from:
        raise InputError("Give --continue-from, which takes all of a run's state, or --init-from, not both.")
    if config.network.continue_step is not None and not config.network.continue_from:
        raise InputError("network.continue_step goes with --continue-from.")
    if config.network.init_epoch and not config.network.init_from:
        raise InputError(
            "--resume-epoch (network.init_epoch) goes with --resume-params or --init-from. "
            "A run of ours goes on by --resume, or from an earlier epoch by --resume --checkpoint-epoch."
        )
    if config.run.epochs and config.run.train_steps:
        raise InputError("Give the run's length by --epochs or by --train-steps, not both.")
    if config.data.kind not in (None, *(kinds := dict.fromkeys(spec.data_kind for spec in SPECS))):
        raise unknown_name("data.kind", config.data.kind, kinds)
    if config.network.name:
        check_network_name(config.network.name)
    if config.loss.name and not any(config.loss.name in spec.losses for spec in SPECS):
        check_loss_name(config.loss.name, config.loss.label_smoothing)
    build_initializer(config.network.initializer, config.network.initializer_args)
    check_settings(config.optimizer, config.schedule, config.update)


def check_all_used(config: Config) -> None:
    """Once the task is known: a setting that it would ignore is a mistake."""
    for key in sorted(config.given):
        if not config.uses(key) and config[key] != Config()[key]:
            users = (f"{spec.name} on {spec.data_kind}" for spec in SPECS if spec.has_feature(SETTINGS[key].feature))
            raise InputError(
                f"{SETTINGS[key].title} is for {', '.join(users)}; this run is {config.task} on {config.data.kind}. "
                "Leave it out, or choose another --task."
            )
