"""The one place that imports MXNet: `from trainer.base.mx import mx`."""

import warnings

import numpy as np

from trainer.base.errors import TrainerError

# MXNet names `np.bool` on import, which NumPy 1.24 removed.
vars(np).setdefault("bool", bool)

try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import mxnet as mx
except OSError as error:
    raise TrainerError(
        f"MXNet's library does not load: {error}. On Debian or Ubuntu: apt-get install libgomp1 libquadmath0"
    ) from error

__all__ = ["mx"]
