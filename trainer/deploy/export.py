"""Exporting a network. The files are run and compared with it before they take their names."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trainer
from trainer.base.arrays import error_text, to_device
from trainer.base.errors import InputError, TrainerError, unknown_name
from trainer.base.imports import import_extra
from trainer.base.mx import Context, mx
from trainer.base.outputs import blaming, check_output, staging
from trainer.base.seeding import generator
from trainer.base.writing import strict_json
from trainer.checkpoints.formats import encode_params
from trainer.deploy.comparison import Format, Runner, compare, onnx_runner
from trainer.deploy.tracing import BATCH, Arrays, Traced, flat, trace
from trainer.tasks.task import Exportable

_ENDINGS = {"onnx": (".onnx", ".json"), "mxnet": ("-symbol.json", "-0000.params", "-about.json")}


@dataclass(frozen=True)
class Export:
    files: list[Path]
    """The last is the side file."""
    batch_sizes: list[int]
    """Those with which the export was run."""
    largest_difference: float
    origin: Mapping[str, Any] = field(default_factory=dict)


def export(
    exportable: Exportable,
    context: Context,
    format: Format,
    output: str | Path,
    origin: Mapping[str, Any],
    spared: Sequence[Path] = (),
) -> Export:
    """`origin` says in the side file where the network came from. `spared` are files that must not be replaced."""
    paths = _paths(format, output, spared)
    traced = trace(exportable)
    trials = list(_trials(traced))
    about = {"format": 1, "gluon_train": trainer.__version__, **origin, **traced.signature(), **exportable.about}
    write, load = (_write_onnx, _load_onnx) if format == "onnx" else (_write_mxnet, _load_mxnet)
    with staging(paths[0].parent) as stage:
        staged = [stage / path.name for path in paths]
        with blaming(paths[0]):
            write(traced, about, staged)
        try:
            run = load(traced, staged)
            results = [run(inputs) for _, inputs in trials]
        except Exception as error:  # onnxruntime's errors have no common base
            raise TrainerError(f"The export does not run, so nothing was written: {error_text(error)}") from error
        difference = max(
            compare(exportable, context, traced, format, inputs, outputs, rows)
            for (rows, inputs), outputs in zip(trials, results, strict=True)
        )
        sizes = [rows for rows, _ in trials]
        checked = {"batch_sizes": sizes, "largest_difference": difference}
        about |= {"files": [path.name for path in paths[:-1]], "checked": checked}
        with blaming(paths[-1]):
            staged[-1].write_text(f"{strict_json(about, indent=2)}\n")
    return Export(paths, sizes, difference, origin)


def _paths(format: str, output: str | Path, spared: Sequence[Path]) -> list[Path]:
    if format not in _ENDINGS:
        raise unknown_name("export format", format, _ENDINGS)
    path, endings = Path(output).expanduser(), _ENDINGS[format]
    if path.is_dir() or str(output).endswith("/"):
        path /= "model"
    if format != "onnx" and path.suffix == ".onnx":
        raise InputError(f"--output {path} is a name for --export onnx. Give a prefix, such as {path.with_suffix('')}.")
    ending = next((ending for ending in (*endings, ".params") if path.name.endswith(ending)), "")
    paths = [path.with_name(path.name.removesuffix(ending) + ending_now) for ending_now in endings]
    for file in paths:
        check_output(file, inputs=list(map(str, spared)))
    if paths[-1].exists() and not _is_side_file(paths[-1]):
        raise InputError(f"The export's side file would overwrite {paths[-1]}. Choose another --output.")
    return paths


def _is_side_file(path: Path) -> bool:
    try:
        return "gluon_train" in json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def _trials(traced: Traced) -> Iterator[tuple[int, Arrays]]:
    """Batch sizes with their inputs: one row, the task's example, and one with every free axis longer."""
    lengths = traced.lengths
    for sizes in lengths | {BATCH: 1}, lengths, {axis: length + 3 for axis, length in lengths.items()}:
        traced.check_reshapes(sizes)
        inputs = traced.resized(sizes)
        for name, array in inputs.items():
            # Zeros would hide faults. Under 1, noise leaves alone a value that is used as an index.
            if sizes != lengths and array.dtype.kind == "f" and not array.any():
                inputs[name] = generator(0, f"export {name}").random(array.shape).astype(array.dtype)
        yield sizes.get(BATCH, 1), inputs


def _write_onnx(traced: Traced, about: Mapping[str, Any], paths: list[Path]) -> None:
    for library in "onnx", "onnxruntime":
        import_extra(library, "onnx")
    from trainer.deploy.onnx.translation import translate

    paths[0].write_bytes(translate(traced, {"gluon_train": strict_json(about)}))


def _load_onnx(traced: Traced, paths: list[Path]) -> Runner:
    return onnx_runner(str(paths[0]))


def _write_mxnet(traced: Traced, about: Mapping[str, Any], paths: list[Path]) -> None:
    states = set(traced.symbol.list_auxiliary_states())
    marked = {f"{'aux' if name in states else 'arg'}:{name}": array for name, array in traced.weights.items()}
    paths[0].write_text(traced.symbol.tojson())
    paths[1].write_bytes(encode_params(marked))


def _load_mxnet(traced: Traced, paths: list[Path]) -> Runner:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Cannot decide type")  # of the inputs, whose arrays will say
        block = mx.gluon.SymbolBlock.imports(
            str(paths[0]), list(traced.inputs), str(paths[1]) if traced.weights else None
        )
    return lambda inputs: [
        output.asnumpy() for output in flat(block(*(to_device(array, mx.cpu()) for array in inputs.values())))
    ]
