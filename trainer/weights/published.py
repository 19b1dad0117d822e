"""Where --pretrained finds weights: the Hugging Face hub, GluonCV's store, or a file."""

import glob
import json
import logging
import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from data.files.cache import cache_root
from data.files.downloads import download
from networks.catalog import is_symbol_file
from networks.models.zoo import model_zoo
from networks.zoo_names import ZOO
from trainer.base.errors import InputError
from trainer.base.imports import import_extra
from trainer.base.internals import published_checksum

log = logging.getLogger(__name__)

OWN_WEIGHTS = "true"
"""What the bare flag stands for."""
HUB_WEIGHTS = {"resnet18_v1b": "timm/resnet18.a1_in1k", "resnet50_v1b": "timm/resnet50.a1_in1k"}
_HUB_FILE, _HUB_CONFIG = "model.safetensors", "config.json"
_STORED_AS = {
    "resnet18_v1b_0.89": "resnet18_v1b_2.6x",
    "resnet50_v1d_0.86": "resnet50_v1d_1.8x",
    "resnet50_v1d_0.48": "resnet50_v1d_3.6x",
    "resnet50_v1d_0.37": "resnet50_v1d_5.9x",
    "resnet50_v1d_0.11": "resnet50_v1d_8.8x",
    "resnet101_v1d_0.76": "resnet101_v1d_1.9x",
    "resnet101_v1d_0.73": "resnet101_v1d_2.2x",
}


@dataclass(frozen=True)
class PublishedInputs:
    """How some weights' publisher prepares a photo to score it."""

    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    crop_share: float = 0.875
    interpolation: str = "bilinear"

    def short_side(self, crop: int) -> int:
        """Rounded down, as timm does."""
        return math.floor(crop / self.crop_share)


# As in their config.json. They are known here so that a weights file that was placed by hand is enough.
_HUB_INPUTS = dict.fromkeys(HUB_WEIGHTS.values(), PublishedInputs(crop_share=0.95, interpolation="bicubic"))
_CIFAR_INPUTS = PublishedInputs((0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010))


def is_hub_name(source: str) -> bool:
    is_file = source.endswith((".params", ".safetensors")) or Path(source).exists()
    return not is_file and bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source))


def network_for(source: str) -> str:
    """The network to take when only the weights are named."""
    # GluonCV's store and its training scripts put the network's name between hyphens.
    named = [word for word in Path(source).name.lower().removesuffix(".params").split("-") if word in ZOO]
    depth = re.search(r"resnet(18|34|50|101)\b", Path(source).name)
    return named[0] if named else f"resnet{depth[1] if depth else 18}_v1b"


def weights_file(network: str, source: str | None) -> Path:
    """A local file with the weights, downloaded if need be."""
    if source is None or source in (OWN_WEIGHTS, network):
        if is_symbol_file(network):
            return _beside(Path(network))
        return _from_hub(HUB_WEIGHTS[network]) if network in HUB_WEIGHTS else _from_gluoncv(network)
    if is_hub_name(source):
        return _from_hub(source)
    if not (path := Path(source).expanduser()).exists():
        raise InputError(
            f"--pretrained: there is no file {source}. Give a .params or .safetensors file, a hub name such as "
            f"{HUB_WEIGHTS['resnet18_v1b']}, a run's folder, or the bare flag."
        )
    return path


def published_inputs(network: str, source: str | None) -> PublishedInputs | None:
    """None for weights that do not say, such as those of a file."""
    if source in (OWN_WEIGHTS, network) and network in ZOO:
        return _HUB_INPUTS[HUB_WEIGHTS[network]] if network in HUB_WEIGHTS else usual_inputs(network)
    if source and is_hub_name(source):
        return _HUB_INPUTS.get(source) or _inputs_from_hub(source)
    return None


def usual_inputs(network: str) -> PublishedInputs:
    """Those of GluonCV's weights for this network, and of most others."""
    return _CIFAR_INPUTS if network.startswith("cifar_") else PublishedInputs()


def _inputs_from_hub(name: str) -> PublishedInputs | None:
    with suppress(InputError, OSError, ValueError, KeyError, TypeError):
        found = json.loads(_from_hub(name, _HUB_CONFIG).read_bytes())["pretrained_cfg"]
        if 0 < found["crop_pct"] <= 1:
            return PublishedInputs(tuple(found["mean"]), tuple(found["std"]), found["crop_pct"], found["interpolation"])
    return None


def prefix_of(file: Path) -> str:
    """What `load_checkpoint` calls the prefix of a graph's or its weights' file."""
    return re.sub(r"(-symbol)?\.json$|(-\d+)?\.params$", "", file.name)


def epochs_beside(symbol: Path) -> dict[int | None, Path]:
    """A graph's files of weights, by rising epoch. One that has no number comes first."""
    stem = prefix_of(symbol)
    found = symbol.parent.glob(f"{glob.escape(stem)}*.params")
    matches = filter(None, (re.fullmatch(rf"{re.escape(stem)}(?:-(\d+))?\.params", path.name) for path in found))
    in_order = sorted(matches, key=lambda match: int(match[1] or -1))
    return {int(match[1]) if match[1] else None: symbol.with_name(match[0]) for match in in_order}


def short_name(path: Path) -> str:
    """For the log. A path in the hub's cache is longer than a line, so it goes by its model and revision."""
    match = re.search(r"/models--([^/]+?)--([^/]+)/snapshots/(\w{7})", str(path))
    return f"{match[1]}/{match[2]} (revision {match[3]})" if match else str(path)


def _beside(symbol: Path) -> Path:
    if not (epochs := epochs_beside(symbol)):
        stem = prefix_of(symbol)
        raise InputError(f"{symbol} has no weights. Put {stem}-0000.params beside it, or name them with --pretrained.")
    return list(epochs.values())[-1]


def _from_hub(name: str, file: str = _HUB_FILE) -> Path:
    placed = cache_root() / "pretrained" / name / file
    if placed.is_file():
        return placed
    hub = import_extra("huggingface_hub", "pretrained")
    with suppress(OSError, ValueError):
        return Path(hub.hf_hub_download(name, file, local_files_only=True))
    log.info("Downloading %s of %s from the Hugging Face hub", file, name)
    try:
        return Path(hub.hf_hub_download(name, file))
    except Exception as error:  # the kinds depend on the hub's version and its HTTP library
        raise InputError(
            f"Cannot download {name} ({type(error).__name__}). If the name is right, fetch "
            f"{hub.hf_hub_url(name, file)} on another machine, and put it at {placed} or give it to --pretrained."
        ) from error


def _from_gluoncv(network: str) -> Path:
    """GluonCV's own downloader waits for ever, prints to standard output and reconfigures `logging`."""
    store = model_zoo().model_store
    stored = _STORED_AS.get(network) or re.sub(r"^(hrnet_.+)_c$", r"\1_cls", network)
    if network not in ZOO or not (checksum := published_checksum(store, stored)):
        raise InputError(f"The network {network} has no published weights. Choose another, or give --pretrained FILE.")
    name = f"{stored}-{store.short_hash(stored)}"
    path = Path(os.environ.get("MXNET_HOME") or "~/.mxnet").expanduser() / "models" / f"{name}.params"
    url = f"{os.environ.get('MXNET_GLUON_REPO', store.apache_repo_url).rstrip('/')}/gluon/models/{name}.zip"
    return download([url], path, "sha1", checksum, "or give it to --pretrained", unzip=True)
