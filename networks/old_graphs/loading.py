"""From the bytes of a `-symbol.json` file to a symbol."""

import json
from pathlib import Path
from typing import Any

from networks.graph import Node, rewritten
from trainer.base.arrays import error_text
from trainer.base.errors import InputError
from trainer.base.mx import mx

NOTES = "gluon_train"
"""The key under which a run's copy of a graph holds what MXNet's own format cannot say."""

_QUANTISED = ("_contrib_quantize", "_sg_mkldnn")


def read_graph(name: str) -> bytes:
    try:
        return Path(name).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the network {name}: {error.strerror}. Check the path.") from error


def load_graph(content: bytes, place: str) -> tuple[Any, dict[str, Any]]:
    """The symbol, and our notes on it. `place` names it in errors."""
    try:
        graph = json.loads(content)
        # MXNet does not check these, and would crash.
        links = [(number, source) for number, node in enumerate(graph["nodes"]) for source, *_ in node["inputs"]]
        links += [(len(graph["nodes"]), source) for source, *_ in graph["heads"]]
        if not graph["heads"] or not all(0 <= source < number for number, source in links):
            raise ValueError("its nodes are not connected")
        is_quantised = any(node["op"].startswith(_QUANTISED) for node in graph["nodes"])
        for source, *_ in graph["heads"]:
            _replace_python_loss(graph["nodes"][source], graph["nodes"])
        notes = graph.pop(NOTES, {})
        symbol = mx.sym.load_json(json.dumps(graph))
    except (ValueError, KeyError, TypeError, AttributeError, mx.MXNetError) as error:
        raise InputError(f"{place} is not a whole MXNet graph ({error_text(error)}). Export it again.") from error
    if is_quantised:
        raise InputError(f"{place} was quantised or fused for oneDNN. Give the graph that it was made from.")
    return symbol, notes


def in_float32(symbol: Any) -> Any:
    """Most of MXNet's operators have no float16 on a CPU. Declared types and the shapes of layers go too."""

    def edit(node: Node, inputs: list[Node]) -> None:
        attributes = node.get("attrs", {})
        attributes.pop("__dtype__", None)
        if attributes.get("dtype") in ("float16", "float64"):
            attributes["dtype"] = "float32"
        if node["op"] in ("Convolution", "FullyConnected"):
            for parameter in inputs[1:]:
                parameter.get("attrs", {}).pop("__shape__", None)

    return rewritten(mx.sym.load_json(symbol.tojson(remove_amp_cast=True)), edit)


def _replace_python_loss(node: Node, nodes: list[Node]) -> None:
    """A `CustomOp` loads only beside its code. One that ends the graph and reads labels is a loss, and is not run."""
    if node["op"] == "Custom" and any("label" in nodes[source]["name"] for source, *_ in node["inputs"][1:]):
        name, scores = node["name"], node["inputs"][:1]
        node.clear()
        node.update(op="MakeLoss", name=name, inputs=scores)
