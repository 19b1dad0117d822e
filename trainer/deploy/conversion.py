"""Exporting a graph that is no classifier, such as a detector's, with its own input and all its own outputs."""

import logging
from pathlib import Path

import numpy as np

from networks.catalog import is_symbol_file
from networks.old_graphs.graph import NoClassifierError, OldGraph
from networks.structure import parameters
from trainer.base.errors import InputError
from trainer.base.mx import mx
from trainer.base.seeding import generator
from trainer.config import Config
from trainer.deploy.export import Export, Format, export
from trainer.deploy.loading import load_weights
from trainer.tasks.common.old_model import OldModel
from trainer.tasks.task import Exportable
from trainer.weights.matching import check_finite

log = logging.getLogger(__name__)

_PREPROCESSING_KEYS = ("data.classes", "data.mean", "data.std", "data.resize", "data.crop_ratio", "data.divisor")


def needs_conversion(old: OldModel) -> bool:
    if not is_symbol_file(old.network):
        return False
    try:
        old.graph.check_is_classifier(_given_row(old.graph, old.config) or old.graph.likeliest_row())
    except NoClassifierError:
        return True
    return False


def convert(old: OldModel, format: Format, output: str | Path) -> Export:
    graph, config = old.graph, old.config
    if not (row := _given_row(graph, config) or graph.declared_row or (graph.features and (graph.features,))):
        raise InputError(
            f"{graph.place} is not a classifier with one output, so it is converted as it is, for pictures of one "
            "size. Give that --image-size."
        )
    if given := [key for key in _PREPROCESSING_KEYS if config[key]] + ["network.args"] * bool(config.network.args):
        raise InputError(f"{graph.place} is not a classifier, and is converted as it is. Leave out {', '.join(given)}.")
    symbol = graph.as_it_is(row)
    if missing := [name for name in symbol.list_inputs() if name not in (graph.input, *graph.weights)]:
        raise InputError(f"{old.path} does not fit {graph.place}: {missing[0]} is missing.")
    block = mx.gluon.SymbolBlock(symbol, mx.sym.var(graph.input, dtype="float32"))
    weights = {name: graph.weights[parameter.name] for name, parameter in parameters(block).items()}
    check_finite(weights, old.path)
    load_weights(block, {name: array.astype(np.float32) for name, array in weights.items()}, mx.cpu())

    scale = graph.pixel_scale(row)
    example = generator(0, "export").random((2, *graph.as_taken(row)), np.float32) / np.float32(
        scale.std[0] if scale else 1
    )
    outputs = [f"output{number}" for number in range(len(symbol))]
    log.warning(
        "%s is not a classifier with one output. It is converted as it is: feed it, and read it, as you did in MXNet.",
        graph.place,
    )
    about = {"converted_from": Path(graph.place).name, "names_in_mxnet": symbol.list_outputs()}
    origin = {"task": None, "checkpoint": old.path.name, "global_step": None}
    exportable = Exportable(block, {graph.input: example}, outputs, about)
    return export(exportable, mx.cpu(), format, output, origin, spared=[old.path, Path(graph.place)])


def _given_row(graph: OldGraph, config: Config) -> tuple[int, ...] | None:
    size = config.data.image_size
    return (config.data.channels or graph.channels or 3, *size) if size else None
