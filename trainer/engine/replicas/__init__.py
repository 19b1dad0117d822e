"""A network's parameters on every tower, seen as one set of an executor's arrays."""

from collections.abc import Sequence

from trainer.base.mx import Block, Context
from trainer.config.sections import DeviceSettings
from trainer.engine.replicas.base import Replicas
from trainer.engine.replicas.device import DeviceReplicas
from trainer.engine.replicas.host import HostReplicas
from trainer.optim.executors.host import FusedExecutor, NumpyExecutor

__all__ = ["Replicas", "build_replicas"]


def build_replicas(network: Block, contexts: Sequence[Context], settings: DeviceSettings) -> Replicas:
    if settings.updates_on_device:
        return DeviceReplicas(network, contexts)
    executor = FusedExecutor() if settings.tuned else NumpyExecutor()
    return HostReplicas(network, contexts, executor, in_place=settings.takes_cpu_shortcuts)
