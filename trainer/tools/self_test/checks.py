"""Each check returns what it found, or raises a `BrokenError`."""

import importlib.util
import logging
import warnings
from collections.abc import Callable, Mapping

import numpy as np

from networks.initializers import build_initializer
from networks.preparation import initialize
from networks.runner import Shortcuts, can_fuse
from networks.structure import parameters
from networks.tuning import tune
from trainer.base.arrays import to_device
from trainer.base.mx import mx
from trainer.base.seeding import generator
from trainer.base.spying import replacing
from trainer.checkpoints.checkpoint import Checkpoint
from trainer.checkpoints.formats import encode_state
from trainer.checkpoints.store import CheckpointStore
from trainer.deploy.loading import load_run
from trainer.distributed import devices
from trainer.optim.assembly import Timeline, Variable, build_optimizer
from trainer.optim.executors.host import NumpyExecutor
from trainer.optim.executors.interface import Executor
from trainer.optim.gradients import Weighted
from trainer.optim.rules import RULES
from trainer.tools.self_test.probe import MOMENTUM, ROWS_PER_TOWER, Bench
from trainer.trainer import Trainer

Check = Callable[[Bench], str]
Arrays = Mapping[str, np.ndarray]

_TOLERANCE = 1e-5
_FUSED_SHAPES = (8, 3, 30, 30), (8, 16, 15, 15)


class BrokenError(Exception):
    pass


def precision(bench: Bench) -> str:
    """TF32 would be a hundred times further off than is allowed."""
    random = generator(0, "self-test")
    pictures, kernels = random.standard_normal((2, 32, 32, 3, 3), np.float32) / 8
    exact = pictures.reshape(32, -1).astype(np.float64) @ kernels.reshape(32, -1).T
    found: dict[str, np.ndarray] = {}
    for context in bench.contexts:
        inputs = to_device(pictures, context), to_device(kernels, context)
        dense = mx.nd.FullyConnected(inputs[0], inputs[1].flatten(), num_hidden=32, no_bias=True)
        convolved = mx.nd.Convolution(*inputs, kernel=(3, 3), num_filter=32, no_bias=True).flatten()
        found |= {f"a dense layer on {context}": dense.asnumpy(), f"a convolution on {context}": convolved.asnumpy()}
    return f"dense layers and convolutions are within {_gap(found, dict.fromkeys(found, np.asarray(exact)))} of float64"


def fusion(bench: Bench) -> str:
    """There is no ReLU, at whose kink a gradient would jump."""
    convolutions, nn, found = bench.config().devices.fused_convolutions, mx.gluon.nn, []
    if convolutions == "mxnet" or not can_fuse():
        return "MXNet runs all convolutions here"
    pictures, weighting = (generator(0, "self-test").standard_normal(shape, np.float32) for shape in _FUSED_SHAPES)
    for shortcuts in Shortcuts(convolutions), Shortcuts():
        network = nn.HybridSequential()
        for channels, stride in (32, 1), (80, 1), (16, 2):
            network.add(nn.Conv2D(channels, 3, stride, padding=1, use_bias=False), nn.BatchNorm(center=False))
        initialize(network, build_initializer("he_normal", {}), seed=0)
        network(inputs := to_device(pictures, mx.cpu()))
        tune(network, shortcuts=shortcuts)
        with mx.autograd.record():
            outputs = network(inputs)
        outputs.backward(to_device(weighting, mx.cpu()))
        arrays = {name: each.grad() for name, each in parameters(network).items() if name.endswith("weight")}
        found.append({name: array.asnumpy() for name, array in (arrays | {"the output": outputs}).items()})
    ours, theirs = ({name: own[name] / np.linalg.norm(found[1][name]) for name in own} for own in found)
    return f"outputs and gradients of fused convolutions are within {_gap(ours, theirs)} of MXNet's, by their norm"


def rules(bench: Bench) -> str:
    executors = bench.trainer().optimizer.executor, NumpyExecutor()
    ours, plain = ({rule: _updated(bench, rule, executor) for rule in RULES} for executor in executors)
    return f"{len(RULES)} rules, with decay and clipping, are within {_gap(ours, plain)} of NumPy's"


def update(bench: Bench) -> str:
    towers = "cpu:" + ",".join(map(str, range(len(bench.contexts))))
    with replacing(logging.getLogger(devices.__name__), "disabled", True):  # the engine need not suit a CPU
        plain = bench.trainer(devices={"contexts": towers, "tuned": False, "update": "host"})
    weights = (_trained(trainer).weights() for trainer in (bench.trainer(), plain))
    return f"a run with accumulation and averages is within {_gap(*weights)} of a plain one on the host"


def bad_step(bench: Bench) -> str:
    trainer, batch = bench.trainer(), bench.task().batch(0)
    trainer.train(stop_at_step=1)

    def state() -> tuple[bytes, bytes]:
        return encode_state({"weights": dict(trainer.model.replicas.values()), **trainer.optimizer.state_dict()})

    before = state()
    batch["pictures"][-1] = np.nan
    _require(bool(trainer.engine.train([batch], 0, trainer.optimizer).not_finite), "a NaN went unnoticed")
    _require(state() == before, "a skipped step has changed the state")
    return "a step with a NaN changes nothing"


def dropout(bench: Bench) -> str:
    model, logits = bench.trainer(dropout=0.5).model, []
    for seed in 1, 2, 1:
        model.seed(seed, bench.contexts[0])
        logits.append(model.try_forward(training=True).outputs["logits"].asnumpy())
    _require(np.array_equal(logits[0], logits[2]), "the same seed gives another mask")
    _require(not np.array_equal(logits[0], logits[1]), "another seed gives the same mask")
    return "the seed decides the mask"


def batch_norm(bench: Bench) -> str:
    found = _trained(bench.trainer(train_steps=1, accum_steps=1)).weights()
    pictures = bench.task().batch(0)["pictures"].astype(np.float64)
    by_tower = pictures.reshape(-1, ROWS_PER_TOWER, *pictures.shape[1:])
    expected = {
        f"{layer}.running_var": MOMENTUM + (1 - MOMENTUM) * by_tower.var(axis=(1, 3, 4), ddof=correction).mean(axis=0)
        for layer, correction in (("as_tensorflow", 1), ("as_gluon", 0))
    }
    return f"the moving variances are within {_gap(found, expected)} of TensorFlow's and Gluon's formulas"


def resume(bench: Bench) -> str:
    unbroken, paused = _trained(bench.trainer(dropout=0.5)), bench.trainer(dropout=0.5)
    paused.train(stop_at_step=2)
    resumed = _trained(bench.trainer(dropout=0.5, experiment_dir=paused.folder, resume=True))
    for name in "model.params", "state.safetensors":
        _require(resumed.files[name] == unbroken.files[name], f"a resumed run ends with another {name}")
    return "a resumed run with dropout ends with the same bits"


def export(bench: Bench) -> str:
    (trainer := bench.trainer()).train()
    run, gaps = load_run(trainer.folder, task=bench.task()), []
    inputs = {name: bench.task().batch(1)[name] for name in ("pictures", "words")}
    trained = run.network(*(to_device(values, run.context) for values in inputs.values())).asnumpy()
    if importlib.util.find_spec("onnx") and importlib.util.find_spec("onnxruntime"):
        gaps.append(f"ONNX within {run.export('onnx', trainer.folder / 'model').largest_difference:.0e}")
    graph, weights, _ = map(str, run.export("mxnet", trainer.folder / "model").files)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Cannot decide type")  # of the inputs, whose arrays will say
        served = mx.gluon.SymbolBlock.imports(graph, list(inputs), weights, mx.cpu())
    outputs = served(*(to_device(values, mx.cpu()) for values in inputs.values())).asnumpy()
    gaps.append(f"MXNet's format within {_gap({'the logits': outputs}, {'the logits': trained})}")
    return f"{' and '.join(gaps)} of the trained network"


CHECKS: dict[str, Check] = {
    "precision": precision,
    "fusion": fusion,
    "rules": rules,
    "update": update,
    "bad step": bad_step,
    "dropout": dropout,
    "batch norm": batch_norm,
    "resume": resume,
    "export": export,
}
NEED_DETERMINISM = ("precision", "update", "dropout", "resume", "export")


def _updated(bench: Bench, rule: str, executor: Executor) -> np.ndarray:
    config, random = bench.config(optimizer=rule, weight_decay=0.1, accum_steps=1), generator(0, "self-test")
    first, *gradients = random.standard_normal((4, 8, 8), np.float32)
    sections = config.optimizer, config.schedule, config.update, config.sparsity
    optimizer = build_optimizer(*sections, {"weight": Variable(first.shape)}, Timeline(1, 1, 1), executor)
    optimizer.start(variables := executor.place({"weight": first}))
    for gradient in gradients:
        step, placed = optimizer.begin_update(), executor.prepared(executor.place({"weight": gradient}))
        step.add({"loss": Weighted(placed, 1)}, variables)
        optimizer.finish_update(step, variables)
    return executor.fetch(variables["weight"])


def _trained(trainer: Trainer) -> Checkpoint:
    trainer.train()
    return CheckpointStore(trainer.folder).choose("last")


def _gap(found: Arrays, expected: Arrays) -> str:
    """The largest difference, if that is small enough."""
    gaps = {name: float(np.abs(found[name] - values).max()) for name, values in expected.items()}
    for name, gap in gaps.items():
        _require(gap <= _TOLERANCE, f"{name} is off by {gap:.1e}, where {_TOLERANCE:.0e} is allowed")
    return f"{max(gaps.values()):.0e}".replace("0e+00", "0")


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise BrokenError(otherwise)
