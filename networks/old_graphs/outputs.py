"""Finding a graph's scores under whatever was put on top of them to train or to serve it."""

import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from networks.graph import Node, heads_of, nodes_of, rewritten
from trainer.base.mx import mx

Ending = Literal["softmax", "sigmoid", "margin", "amounts", "unknown"]
"""What the scores were trained to be the input of."""

WIDTH_OF_LAYER = {"FullyConnected": "num_hidden", "Convolution": "num_filter"}
SOFTMAXES = ("SoftmaxOutput", "Softmax", "SoftmaxActivation", "softmax", "log_softmax")

_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys([*SOFTMAXES, "softmax_cross_entropy"], "softmax"),
    **dict.fromkeys(["LogisticRegressionOutput", "sigmoid"], "sigmoid"),
    **dict.fromkeys(["LinearRegressionOutput", "MAERegressionOutput"], "amounts"),
    "SVMOutput": "margin",
}
_LOSSES = ("MakeLoss", "make_loss")
_ONLY_FOR_GRADIENTS = ("BlockGrad", "IdentityAttachKLSparseReg")
_RESHAPES = ("Flatten", "Reshape", "squeeze", "_copy", "Cast")
_AFTER_HEAD = (*_RESHAPES, "Pooling", "Activation", "Dropout", "mean", "_mul_scalar", "_div_scalar")


class Scores(NamedTuple):
    node: int
    ending: Ending = "unknown"
    cut: str | None = None
    """The operator that showed the ending."""


def head_of(nodes: list[Node], number: int = -1) -> Node | None:
    """The last layer, if the node gives no more than that layer's pooled or scaled result."""
    node = nodes[number]
    while node["op"] in _AFTER_HEAD:
        node = nodes[node["inputs"][0][0]]
    return node if node["op"] in WIDTH_OF_LAYER else None


def find_scores(symbol: Any) -> dict[str, Scores]:
    """By the name of the last layer. Outputs that are no layer's scores are passed over."""
    nodes, found = nodes_of(symbol), dict[str, Scores]()
    for output, *_ in heads_of(symbol):
        for scores in _beneath(nodes, Scores(output)):
            if (head := head_of(nodes, scores.node)) and not found.get(head["name"], Scores(0)).cut:
                found[head["name"]] = scores
    return found


def up_to(symbol: Any, number: int) -> Any:
    graph = json.loads(symbol.tojson(remove_amp_cast=False))
    return mx.sym.load_json(json.dumps(graph | {"heads": [[number, 0, 0]]}))


def for_inference(symbol: Any) -> Any:
    """With the same outputs, by operators that need no labels. Outputs that are losses are dropped."""

    def edit(node: Node, inputs: list[Node]) -> None:
        given, operator = node.get("attrs", {}), node["op"]
        if operator in ("SoftmaxOutput", "Softmax"):
            axis = -1 if given.get("preserve_shape") in ("True", "true", "1") else 1
            node.update(op="softmax", attrs={"axis": str(axis)}, inputs=node["inputs"][:1])
        elif operator.endswith("RegressionOutput") or operator in ("SVMOutput", *_ONLY_FOR_GRADIENTS):
            node.update(op="sigmoid" if operator.startswith("Logistic") else "_copy", attrs={})
            del node["inputs"][1:]

    nodes = nodes_of(symbol)
    kept = [symbol[place] for place, (output, *_) in enumerate(heads_of(symbol)) if nodes[output]["op"] not in _LOSSES]
    return rewritten(mx.sym.Group(kept or [symbol]), edit)


def _beneath(nodes: list[Node], scores: Scores) -> Iterator[Scores]:
    node = nodes[scores.node]
    operator = _operator(node)
    if operator in _LOSSES:
        yield from _in_loss(nodes, scores.node, operator)
    elif operator in _ONLY_FOR_GRADIENTS:
        yield from _beneath(nodes, scores._replace(node=node["inputs"][0][0]))
    elif operator in _ENDINGS and not (operator == "sigmoid" and scores.ending in ("softmax", "margin")):
        yield from _beneath(nodes, Scores(node["inputs"][0][0], _ENDINGS[operator], operator))
    elif operator in (*_RESHAPES, "log"):  # these may stand on a softmax, or be part of the scores
        below = _beneath(nodes, scores._replace(node=node["inputs"][0][0]))
        yield from (each if each.cut != scores.cut else scores for each in below)
    else:
        yield scores


def _in_loss(nodes: list[Node], loss: int, cut: str) -> Iterator[Scores]:
    """A loss of the user's own is any formula. Its scores are where that reaches a softmax, a sigmoid or a layer."""
    waiting, seen = [loss], {loss}
    while waiting:
        node = nodes[number := waiting.pop()]
        if _operator(node) in _ENDINGS:
            yield from _beneath(nodes, Scores(number))
        elif node["op"] in (*WIDTH_OF_LAYER, "Pooling", "BatchNorm"):
            yield Scores(number, cut=cut)
        else:
            sources = {source for source, *_ in node["inputs"]} - seen
            waiting += sorted(sources)
            seen |= sources


def _operator(node: Node) -> str:
    return node["attrs"]["act_type"] if node["op"] == "Activation" else node["op"]
