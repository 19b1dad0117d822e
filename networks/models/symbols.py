"""A classifier that exists only as a `-symbol.json` graph, from Gluon's `export` or the Module API."""

from typing import Any

from networks.graph import Node, nodes_of, rewritten
from networks.old_graphs.loading import load_graph
from networks.old_graphs.outputs import SOFTMAXES, WIDTH_OF_LAYER, head_of
from trainer.base.errors import InputError
from trainer.base.internals import graph_of
from trainer.base.mx import Block, mx


def symbol_network(content: bytes, num_outputs: int, place: str) -> Block:
    """An uninitialised block with a head of `num_outputs`, from what `OldGraph.classifier` gave.

    The first release stored a graph as it came, with its softmax and no notes.
    """
    logits, notes = load_graph(content, place)
    while nodes_of(logits)[-1]["op"] in SOFTMAXES:
        logits = logits.get_children()[0]
    if (head := head_of(nodes_of(logits))) is None:
        raise InputError(f"{place} does not end in a fully connected or convolutional layer. Give a classifier.")
    width = 1 if notes.get("one_logit") and num_outputs == 2 else num_outputs

    def resize_head(node: Node, inputs: list[Node]) -> None:
        if (node["name"], node["op"]) == (head["name"], head["op"]):
            node["attrs"][WIDTH_OF_LAYER[node["op"]]] = str(width)
            for parameter in inputs[1:]:
                parameter.get("attrs", {}).pop("__shape__", None)

    arguments = logits.list_arguments()
    pictures = mx.sym.var(notes.get("input", "data" if "data" in arguments else arguments[0]), dtype="float32")
    network = mx.gluon.SymbolBlock(rewritten(logits, resize_head), pictures)
    network.came_with_channels_last = notes.get("channels_last", False)
    for name, parameter in network.collect_params().items():
        if is_constant := name in notes.get("constants", ()):
            parameter.grad_req = "null"
        if is_constant or name.endswith("_var"):  # the trial passes before the weights are loaded divide by these
            parameter.init = "ones"
    return network


def head_parameters(network: Block) -> set[str]:
    """The names in the graph of a `SymbolBlock`'s last layer's weight and bias."""
    nodes = nodes_of(graph_of(network))
    head = head_of(nodes)
    return {nodes[source]["name"] for source, *_ in head["inputs"][1:]} if head else set()


class ChannelsLast(mx.gluon.Block):
    """`network`, for NHWC inputs. It is a plain block because the network may be one, and an export traces either."""

    def __init__(self, network: Block) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Any) -> Any:
        return self.network(inputs.transpose((0, 3, 1, 2)))
