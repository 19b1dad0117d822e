"""A task's network, made ready: initialised, checked, frozen where asked, placed and tuned."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import numpy as np

from data.loader import Batch, count_rows
from networks.batch_norms import refusing_to_wait, stop_waiting_for_towers, synchronised_devices
from networks.dropout import masking_eager_dropout, seed_masks
from networks.initializers import build_initializer
from networks.inspection import Inspector
from networks.preparation import NUMPY_MODE, check_initialized, check_network, freeze, initialize
from networks.proof import RANDOM_OPERATOR
from networks.python_state import PythonState
from networks.runner import Shortcuts
from networks.structure import blocks, parameters
from networks.tuning import tune
from networks.unrepeatable import warning_of_unrepeatable
from networks.without_cudnn import without_cudnn
from trainer.base.arithmetic import Arithmetic
from trainer.base.arrays import error_text, to_device
from trainer.base.errors import InputError, TrainerError
from trainer.base.internals import is_hybridized
from trainer.base.memory import reuse_freed_memory
from trainer.base.mx import Context, mx
from trainer.base.patterns import select
from trainer.base.seeding import derived_seed, seed_python
from trainer.config import Config
from trainer.engine.frozen.cache import FeatureCache, Workload
from trainer.engine.lookups import Lookups
from trainer.engine.replicas import build_replicas
from trainer.engine.statistics import Statistics
from trainer.optim.assembly import Variable, copy_sources

if TYPE_CHECKING:
    from trainer.tasks.task import Output, Task

_BIAS_OR_NORM = re.compile(r"(bias|gamma|beta)$")
_MAY_DRAW = re.compile(rf"{RANDOM_OPERATOR.pattern}|Dropout")


class Model:
    def __init__(
        self, task: Task, config: Config, contexts: Sequence[Context], first_batch: Batch, workload: Workload
    ) -> None:
        self._task, self.first_batch = task, first_batch
        self._example = {name: values[:2] for name, values in first_batch.items()}
        seed_python(seed := derived_seed(config.seed, "network"))
        mx.random.seed(seed)
        self.network = task.build_network()
        check_network(self.network, config.network.name or "the task")
        self.arithmetic = Arithmetic(config.update.arithmetic)
        initializer = build_initializer(config.network.initializer, config.network.initializer_args)
        initialize(self.network, initializer, config.seed, self.arithmetic)
        stop_waiting_for_towers(self.network)
        self.carries_state = self.has_several_losses = False
        with warning_of_unrepeatable(self.network) if config.devices.avoids_cudnn else nullcontext():
            self.inspector = self._first_pass(config)
        check_initialized(self.network)
        is_restrained = config.network.freeze_backbone or config.network.backbone_lr_scale != 1
        backbone = task.backbone_parameters(self.network) if is_restrained else ()
        self._lr_scales = dict.fromkeys(backbone, config.network.backbone_lr_scale)
        freeze(self.network, self._frozen_names(config).union(backbone if config.network.freeze_backbone else ()))

        self.replicas = build_replicas(self.network, contexts, config.devices)
        self._devices = config.devices
        rows, uses_cudnn = count_rows(self._example), config.devices.is_gpu and not config.devices.avoids_cudnn
        self.statistics = Statistics(self.replicas, self.inspector.calls, rows, self.arithmetic, uses_cudnn)
        self.least_rows = 2 if self.statistics.names else 1  # one row has no batch statistics
        # Towers that share their batch-norm statistics compute what one tower does with all their rows.
        is_synchronised = max(synchronised_devices(self.network).values(), default=1) > 1
        self.training_towers = 1 if is_synchronised else len(contexts)
        has_lookups = config.update.embedding_gradient == "indexed_slices"
        self.lookups = Lookups(self.network, self.replicas) if has_lookups else None
        self.has_user_code = self.python_state().has_user_code
        self._draws, self._position = True, (seed, contexts[0])
        before = self.statistics.snapshot()  # with cuDNN, a forward pass moves them
        shortcuts = Shortcuts(config.devices.fused_convolutions, config.devices.makes_masks)
        tune_block = functools.partial(
            tune, shortcuts=shortcuts, arithmetic=self.arithmetic, on_eager=self._start_seeding
        )
        self.features = FeatureCache(self._unchanging_parameters(config), workload, tune_block)
        if config.devices.tuned:
            if self.arithmetic.is_corrected:
                self.features.join_frozen_layers(self.network)
            tune_block(self.network, self.try_forward, wrap_runner=self.features.wrap_runner)
            reuse_freed_memory()
        else:
            self.network.hybridize(False)
        self._draws = self._draws_random_numbers()
        self.replicas.write(before)

    @contextmanager
    def kernels(self) -> Iterator[None]:
        """Every forward pass runs inside this."""
        with (
            without_cudnn() if self._devices.avoids_cudnn else nullcontext(),
            masking_eager_dropout() if self._devices.makes_masks else nullcontext(),
        ):
            yield

    def python_state(self) -> PythonState:
        """What a forward pass may change outside MXNet."""
        return PythonState(self.network, self._task.forward)

    def seed(self, seed: int, context: Context) -> None:
        """Decide the random numbers of the next forward pass on `context`."""
        seed_python(seed)
        seed_masks(seed)
        self._position = seed, context
        if self._draws:
            mx.random.seed(seed, context)

    def try_forward(self, training: bool) -> Output:
        """Run the example rows on the first tower. The network's counters and generators do not notice."""
        context = self.replicas.contexts[0]
        batch = {name: to_device(values, context) for name, values in self._example.items()}
        unnoticed = self.python_state().restored() if self.has_user_code else nullcontext()
        with context, mx.autograd.pause(train_mode=training), unnoticed, self.kernels():
            return self._task.forward(self.network, batch, {}, training)

    def metric_names(self) -> list[str]:
        output = self.try_forward(training=False)
        outputs = {name: array.asnumpy() for name, array in output.outputs.items()}
        by_loss = [f"loss/{name}" for name in output.losses] if len(output.losses) > 1 else []
        return ["loss", *by_loss, *self._task.metrics(self._task.measure(self._example, outputs, False))]

    def variables(self) -> dict[str, Variable]:
        return {
            name: Variable(
                parameter.shape,
                parameter.grad_req != "null",
                parameter.lr_mult * self._lr_scales.get(name, 1),
                parameter.wd_mult,
                bool(_BIAS_OR_NORM.search(name)),
            )
            for name, parameter in self.replicas.parameters.items()
        }

    def _first_pass(self, config: Config) -> Inspector:
        """Gluon learns the parameters' shapes from it, and we learn whether the network suits the data."""
        batch = {name: to_device(values, mx.cpu()) for name, values in self._example.items()}

        def forward() -> None:
            with mx.autograd.pause(train_mode=True), refusing_to_wait():
                output = self._task.forward(self.network, batch, {}, True)
            self.carries_state, self.has_several_losses = bool(output.state), len(output.losses) > 1
            for loss in output.losses.values():
                loss.values.wait_to_read()

        try:
            return Inspector(self.network, batch, forward)
        except TrainerError:
            raise
        except Exception as error:  # the user's own code may raise anything
            shape, cause = next(iter(self._example.values())).shape[1:], error_text(error)
            if re.search("numpy (operator|ndarray)|use_np|set_np", cause, re.IGNORECASE):
                raise InputError(NUMPY_MODE) from error
            too_small = len(shape) == 3 and re.search(r"kernel size.*exceed", cause)
            raise InputError(
                f"Images of {shape[1]}x{shape[2]} are too small for {config.network.name}: raise --image-size."
                if too_small
                else f"The network {config.network.name} fails on inputs of shape {shape}: {cause}"
            ) from error

    def _frozen_names(self, config: Config) -> set[str]:
        named, update = parameters(self.network), config.update
        frozen = set(select(update.frozen, named, "--frozen")) if update.frozen else set()
        if update.trainable:
            frozen |= named.keys() - select(update.trainable, named, "--trainable")
        for copy in update.copies:
            frozen |= copy_sources(copy, {name: parameter.shape for name, parameter in named.items()}).keys()
        return frozen

    def _unchanging_parameters(self, config: Config) -> dict[str, tuple[int, ...]]:
        """Their shapes, by Gluon's own names. None on a GPU, where each look at them would be a copy to the host."""
        if self.replicas.contexts[0].device_type != "cpu":
            return {}
        named = self.replicas.parameters
        shapes = {name: parameter.shape for name, parameter in named.items()}
        copied = {name for copy in config.update.copies for name in copy_sources(copy, shapes)}
        frozen = (each for name, each in named.items() if each.grad_req == "null" and name not in copied)
        return {each.name: each.shape for each in frozen}

    def _start_seeding(self) -> None:
        """A block turns to its Python code in the middle of a pass, and that may draw where its graph did not."""
        if not self._draws:
            self._draws = True
            mx.random.seed(*self._position)

    def _draws_random_numbers(self) -> bool:
        """Seeding MXNet costs a millisecond a batch, so it is left out where a pass leaves its generators alone."""
        containers = (mx.gluon.nn.Sequential,)
        if not all(is_hybridized(block) or type(block) in containers for _, block in blocks(self.network)):
            return True  # eager code may draw only now and then
        if self.has_user_code and any(map(_MAY_DRAW.search, PythonState(self._task.forward).names)):
            return True
        context, draws = self.replicas.contexts[0], []
        for modes in (), (True, False):
            mx.random.seed(0, context)
            for training in modes:
                self.try_forward(training)
            samples = mx.nd.random.uniform(shape=8, ctx=context), mx.nd.shuffle(mx.nd.arange(32, ctx=context))
            draws.append(np.concatenate([sample.asnumpy() for sample in samples]))
        return context.device_type != "cpu" or not np.array_equal(*draws)
