"""Building any task's network from its name."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from networks.catalog import is_symbol_file
from networks.models.symbols import symbol_network
from networks.old_graphs.graph import OldGraph
from networks.old_graphs.loading import read_graph
from trainer.base.errors import InputError
from trainer.base.mx import Block
from trainer.base.settings import build
from trainer.tasks import NETWORKS, check_network_name, network_name


def build_network(name: str, num_outputs: int, arguments: Mapping[str, Any] | None = None) -> Block:
    """One of `--list networks`, or a `-symbol.json` file. `load_parameters` loads a run's `model.params` into it."""
    check_network_name(name := network_name(name))
    if is_symbol_file(name):
        return symbol_network(OldGraph(read_graph(name), name, arguments or {}, {}).classifier(), num_outputs, name)
    if name not in NETWORKS:
        raise InputError(f"The network '{name}' is not built in: pass the block itself, as Trainer(network=...).")
    builder: Any = pkgutil.resolve_name(NETWORKS[name].builder)
    if isinstance(builder, type):
        return build(builder, arguments or {}, f"network.args ({name})")(num_outputs)
    return builder(name, num_outputs, arguments or {})
