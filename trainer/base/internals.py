"""Every use of MXNet's private attributes, each behind a plain name. They are those of release 1.9.1."""

import copy
import ctypes
import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from trainer.base.mx import Block, Context, NDArray, Parameter, mx
from trainer.base.spying import noticing, replacing

Convolution = mx.gluon.nn.conv_layers._Conv
"""The base class of the convolutions of every rank, transposed ones too."""
Pooling = mx.gluon.nn.conv_layers._Pooling
Recurrent = mx.gluon.rnn.rnn_layer._RNNLayer

_BOOKKEEPING = frozenset(
    {"_active", "_flags", "_cached_graph", "_cached_op", "_cached_op_args", "_in_format", "_out_format"}
    | {"_call_cached_op", "_scope", "_params", "_reg_params", "_backend_opts"}
)
_RECURRENT_BOOKKEEPING = _BOOKKEEPING | {"_counter", "_init_counter", "skip_states"}


def call_library(function: str, *arguments: Any) -> None:
    mx.base.check_call(getattr(mx.base._LIB, function)(*arguments))


def uninitialized_array(shape: tuple[int, ...], context: Context, dtype: np.dtype) -> NDArray:
    """Like `nd.empty`, but quicker."""
    return mx.nd.NDArray(mx.nd.ndarray._new_alloc_handle(shape, context, False, dtype))


def take_fresh_gradient(array: NDArray) -> bool:
    """Whether a backward pass has written this array's gradient since the last time we asked."""
    if is_fresh := array._fresh_grad:
        array._fresh_grad = False
    return bool(is_fresh)


def has_value(parameter: Parameter) -> bool:
    return parameter._data is not None


def awaits_shape(parameter: Parameter) -> bool:
    """Whether it has an initialiser, which will run once the first forward pass shows its shape."""
    return bool(parameter._deferred_init)


def is_differentiable(parameter: Parameter) -> bool:
    return parameter._differentiable


def replace_value(parameter: Parameter, value: NDArray, contexts: list[Context]) -> None:
    """Unlike `set_data`, this may change the shape, and needs no earlier value."""
    parameter._shape, parameter._deferred_init = value.shape, ()
    parameter._init_impl(value, contexts)


def children(block: Block) -> dict[str, Block]:
    return block._children


def own_parameters(block: Block) -> dict[str, Parameter]:
    """The parameters that are attributes of `block` itself, by the attribute's name."""
    return block._reg_params


def structural_names(block: Block, scope: str = "") -> dict[str, Parameter]:
    """Every parameter, by its name in `model.params`. A shared one appears under each of its names."""
    return block._collect_params_with_prefix(scope)


def name_hint(block: Block) -> str:
    """The word to which Gluon adds a counter to name the block."""
    return block._alias()


def operator_arguments(layer: Block) -> dict[str, Any]:
    """What a convolution or a batch norm passes to its operator. A change to it takes effect."""
    return layer._kwargs


def is_transposed(convolution: Block) -> bool:
    return convolution._op_name == "Deconvolution"


def flattens(dense: Block) -> bool:
    return dense._flatten


def hidden_size(lstm: Block) -> int:
    return lstm._hidden_size


def bookkeeping(block: Block) -> frozenset[str]:
    """The attributes in which Gluon keeps a block's graph, and the counters by which it names things."""
    return _RECURRENT_BOOKKEEPING if isinstance(block, Recurrent | mx.gluon.rnn.RecurrentCell) else _BOOKKEEPING


def has_hooks(block: Block) -> bool:
    return bool(block._forward_hooks or block._forward_pre_hooks)


def is_hybridized(block: Block) -> bool:
    return getattr(block, "_active", False)


def set_hybridized(block: Block, active: bool) -> None:
    """Unlike `hybridize`, this leaves the block's children and its compiled graph alone."""
    block._active = active


def graph_of(block: Block) -> Any:
    """The symbol that a `SymbolBlock` or a traced block runs."""
    return block._cached_graph[1]


def set_graph(block: Block, symbol: Any) -> None:
    block._cached_graph = block._cached_graph[0], symbol


def trace(block: Block, inputs: tuple[Any, ...]) -> Any:
    """Trace a hybrid block anew, and return its symbol."""
    block._cached_graph = ()
    return block._get_graph(*inputs)[1]


def forget_graph(block: Block) -> None:
    block._clear_cached_op()


def runs_graph(block: Block, symbol: Any) -> bool:
    return bool(block._cached_graph) and block._cached_graph[1] is symbol


def input_name(symbol_block: Block) -> str:
    return symbol_block._cached_graph[0][0].name


def input_names(block: Block) -> list[str]:
    """What a block's graph calls its inputs."""
    return [symbol.name for symbol in block._cached_graph[0]]


def nested_as_outputs(block: Block, arrays: list[NDArray]) -> Any:
    """The outputs of a block's graph, in the lists and tuples in which its code returns them."""
    return mx.gluon.block._regroup(arrays, block._out_format)


def output_form(block: Block) -> object:
    """A recurrent layer returns its state only if it was given one, which it notes for the length of a call."""
    return block.skip_states if isinstance(block, Recurrent) else None


def call_graph(block: Block, inputs: tuple[Any, ...]) -> Any:
    return type(block)._call_cached_op(block, *inputs)


def call_graph_through(block: Block, inputs: tuple[Any, ...], run: Callable[..., Any]) -> Any:
    """`call_graph`, with `run(compiled, *arrays)` in place of the compiled graph. The arrays include the parameters."""
    if block._cached_op is None:
        block._build_cache(*inputs)
    with replacing(block, "_cached_op", functools.partial(run, block._cached_op)):
        return call_graph(block, inputs)


def call_code(block: Block, inputs: tuple[Any, ...]) -> Any:
    """What `call_graph` stands for, in a block that is not hybridized. A subclass's own `forward` has run by then."""
    return mx.gluon.HybridBlock.forward(block, *inputs)


def intercept_calls(block: Block, call: Callable[..., Any]) -> None:
    """Have `call(*inputs)` take the place of each run of a hybridized block's graph."""
    block._call_cached_op = call


def noticing_operators(notice: Callable[[str], object]) -> AbstractContextManager[None]:
    """Tell `notice` the name of each operator that is about to run on arrays."""

    def by_name(handle: ctypes.c_void_p, *arguments: Any) -> None:
        call_library("MXSymbolGetAtomicSymbolName", handle, ctypes.byref(name := ctypes.c_char_p()))
        notice((name.value or b"").decode())

    return noticing(mx.base._LIB, "MXImperativeInvokeEx", by_name)


def noticing_reads(notice: Callable[[], object]) -> AbstractContextManager[None]:
    return noticing(mx.base._LIB, "MXNDArraySyncCopyToCPU", lambda *arguments: notice())


def noticing_autograd_scopes(notice: Callable[[], object]) -> AbstractContextManager[None]:
    return noticing(mx.autograd._RecordingStateScope, "__enter__", lambda scope: notice())


class LoaderParts(NamedTuple):
    dataset: Any
    sampler: Any
    batch_size: int
    last_batch: str
    batchify: Callable[..., Any] | None
    """None for Gluon's own."""
    workers: int


def parts_of_loader(loader: Any) -> LoaderParts | None:
    """None for a `DataLoader` that makes its batches in a way of its own."""
    kinds = mx.gluon.data
    if type(loader).__iter__ is not kinds.DataLoader.__iter__ or type(loader._batch_sampler) is not kinds.BatchSampler:
        return None
    batches, usual = (
        loader._batch_sampler,
        (kinds.dataloader.default_batchify_fn, kinds.dataloader.default_mp_batchify_fn),
    )
    batchify = None if loader._batchify_fn in usual else loader._batchify_fn
    return LoaderParts(
        loader._dataset, batches._sampler, batches._batch_size, batches._last_batch, batchify, loader._num_workers
    )


def sampled_dataset(dataset: Any, indices: Sequence[int]) -> Any:
    """Like `dataset.sample`, for anything with a length and indexing."""
    return mx.gluon.data.dataset._SampledDataset(dataset, indices)


def transformed_dataset(dataset: Any, function: Callable[..., Any]) -> Any:
    """Like `dataset.transform`, for anything with a length and indexing."""
    return mx.gluon.data.dataset._LazyTransformDataset(dataset, function)


class Wrapper(NamedTuple):
    """What one of Gluon's wrappers does to the data set inside it."""

    inner: Any
    indices: Sequence[int] | None = None
    """The samples that it keeps."""
    function: Callable[..., Any] | None = None
    sees_labels: bool = False
    """Whether `function` gets the label as well as the image."""


def as_wrapper(dataset: Any) -> Wrapper | None:
    """None for a data set that wraps no other. One that was given a `transform` wraps itself without it."""
    kinds, vision = mx.gluon.data.dataset, mx.gluon.data.vision
    if type(dataset) in (kinds._SampledDataset, kinds._FilteredDataset):
        return Wrapper(dataset._dataset, indices=dataset._indices)
    if type(dataset) is kinds._LazyTransformDataset:
        if isinstance(dataset._fn, kinds._TransformFirstClosure):
            return Wrapper(dataset._data, function=dataset._fn._fn)
        return Wrapper(dataset._data, function=dataset._fn, sees_labels=True)
    if type(dataset) is kinds.SimpleDataset and isinstance(dataset._data, kinds.Dataset):
        return Wrapper(dataset._data)
    if type(dataset) is kinds.ArrayDataset and len(dataset._data) == 1:
        return Wrapper(dataset._data[0])
    takes_transform = vision.ImageFolderDataset, vision.ImageRecordDataset, kinds._DownloadedDataset
    if isinstance(dataset, takes_transform) and (function := getattr(dataset, "_transform", None)):
        plain = copy.copy(dataset)
        plain._transform = None
        return Wrapper(plain, function=function, sees_labels=True)
    return None


def without_input_transforms(dataset: Any) -> Any:
    """The data set inside any number of `transform_first` wrappers."""
    while isinstance(getattr(dataset, "_fn", None), mx.gluon.data.dataset._TransformFirstClosure):
        dataset = dataset._data
    return dataset


def transform_arguments(transform: Any) -> dict[str, Any] | None:
    """The arguments that build one of Gluon's standard, repeatable transforms again. None for anything else."""
    standard, kind = mx.gluon.data.vision.transforms, type(transform)
    if kind is standard.Resize:
        return {"size": transform._size, "keep_ratio": transform._keep, "interpolation": transform._interpolation}
    if kind is standard.CenterCrop:
        return dict(zip(("size", "interpolation"), transform._args, strict=True))
    names = {
        standard.CropResize: ("x", "y", "width", "height", "size", "interpolation"),
        standard.Cast: ("dtype",),
        standard.ToTensor: (),
        standard.Normalize: ("mean", "std"),
    }
    return {name: getattr(transform, f"_{name}") for name in names[kind]} if kind in names else None


def published_checksum(model_store: Any, network: str) -> str | None:
    """The SHA-1 of GluonCV's weights for a network, if it has published any."""
    return model_store._model_sha1.get(network)


def offset_scales(ssd: Block) -> tuple[float, ...]:
    """What GluonCV's SSD multiplies the four offsets of a box by."""
    return tuple(ssd.bbox_decoder._stds)


def yolo_settings(yolo: Block) -> tuple[tuple[int, ...], float]:
    """The strides of GluonCV's YOLOv3, and the IoU above which its loss forgives a box."""
    return tuple(output._stride for output in yolo.yolo_outputs), yolo._ignore_iou_thresh


def set_upsampled_size(block: Block, height: int, width: int) -> None:
    """For the parts of GluonCV's segmenters that resize. Other blocks are left alone."""
    if hasattr(block, "_up_kwargs"):
        block._up_kwargs = {"height": height, "width": width}
