"""GluonCV's detectors, for any number of classes."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

from networks.models.detectors.anchor_free import AnchorFree
from networks.models.detectors.center_net import CenterNet
from networks.models.detectors.detector import Detector
from networks.models.detectors.ssd import SSD
from networks.models.detectors.yolo import YOLOv3
from networks.models.zoo import gluoncv, model_zoo
from networks.structure import parameters
from trainer.base.errors import InputError
from trainer.base.mx import Block, mx
from trainer.base.spying import replacing

_STAGES = ("conv1", "bn1", "relu", "maxpool", "layer1", "layer2", "layer3", "layer4")


def detector(name: str, num_outputs: int, arguments: Mapping[str, Any]) -> Block:
    """GluonCV's own block. Its builders take the classes of their data set, so that list is replaced for a moment."""
    if unchecked := [key for key in ("pretrained", "pretrained_base") if key in arguments]:
        raise InputError(f"network.args.{unchecked[0]} would download unchecked weights: use --pretrained.")
    data_set = gluoncv("data").VOCDetection if name.endswith("_voc") else gluoncv("data").COCODetection
    classes = [str(number) for number in range(num_outputs)]
    try:
        with replacing(data_set, "CLASSES", classes), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Cannot decide type")  # of SSD's input
            return model_zoo().get_model(name, pretrained_base=False, **arguments)
    except (TypeError, ValueError, AssertionError, NotImplementedError) as error:
        raise InputError(f"network.args {arguments} do not suit {name}: {error}") from error


def as_detector(network: Block, class_count: int) -> Detector:
    """The same layers, from the zoo or from the user's code, behind the interface that training needs."""
    zoo = model_zoo()
    families = {Detector: lambda ours: ours, zoo.CenterNet: CenterNet, zoo.SSD: SSD, zoo.YOLOV3: YOLOv3}
    family = next((family for family in families if isinstance(network, family)), None)
    if not family:
        raise InputError(f"A detector must be GluonCV's CenterNet, SSD or YOLOV3, not {type(network).__name__}.")
    if family is not Detector and type(network).hybrid_forward is not family.hybrid_forward:
        raise InputError(
            f"{type(network).__name__} has its own hybrid_forward, which would not be run. "
            f"Give {family.__name__} your layers as its features, or write your own --task."
        )
    adopted = families[family](network)
    if adopted.class_count != class_count:
        raise InputError(f"The network has {adopted.class_count} classes, and the data has {class_count}.")
    return adopted


def backbone_names(network: Detector, classifier: str) -> dict[str, str]:
    """From the names in a file of `classifier`, or their scopes, to those in the detector that is built on it."""
    if isinstance(network, AnchorFree):
        return {}  # it keeps the names
    if isinstance(network, CenterNet):
        return {stage: f"base_network.base_network.{place}" for place, stage in enumerate(_STAGES)}
    # SSD and YOLOv3 cut the classifier apart. Only the names in the graph remain, after a prefix such as mobilenet0_.
    with mx.name.NameManager():
        whole = model_zoo().get_model(classifier)
    prefix, named = re.compile(rf".*{whole.prefix.removesuffix('0_')}\d+_"), parameters(network)
    ours = {prefix.sub("", named[name].name): name for name in network.backbone()}
    theirs = {name: parameter.name.removeprefix(whole.prefix) for name, parameter in parameters(whole).items()}
    return {name: ours[in_graph] for name, in_graph in theirs.items() if in_graph in ours}
