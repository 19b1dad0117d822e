"""What must be known of CUDA apart from MXNet: how its build is installed, which cards there are, and its switches."""

import ctypes
import importlib.util
import os
import re
from pathlib import Path
from typing import NamedTuple

INSTALL = "make venv GPU=cu117"
OWN_FOLDER = "mxnet-cuda"
"""Where that command puts the CUDA build: ahead of the CPU build on Python's path."""

_DRIVER, _DRIVER_LINK = "libcuda.so.1", "libcuda.so"
_MAJOR, _MINOR = 75, 76  # the driver's numbers for the two parts of the compute capability
# The wheels hold code for 5.0, 6.0, 7.0, 8.0 and 8.6, which also runs on later minor versions, and no PTX.
_SUPPORTED_MAJORS = range(5, 9)

_DETERMINISTIC = {
    "NVIDIA_TF32_OVERRIDE": "0",  # MXNet asks cuBLAS for TF32, which keeps 10 bits of each factor
    "MXNET_ENFORCE_DETERMINISM": "1",  # for convolutions and max pooling
    "MXNET_CUDNN_AUTOTUNE_DEFAULT": "0",  # tuning picks a convolution's algorithm by the clock
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # for cuDNN's recurrent layers, which use several streams
    "MXNET_USE_FUSION": "0",  # kernels that are compiled on the spot round in their own way
}
_USERS_VALUES = {name: os.environ[name] for name in _DETERMINISTIC if name in os.environ}


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]

    @property
    def suits_the_wheels(self) -> bool:
        return self.capability[0] in _SUPPORTED_MAJORS

    def __str__(self) -> str:
        return "{} (compute capability {}.{})".format(self.name, *self.capability)


def find_card(number: int) -> Card:
    """Asks the driver, as MXNet does not tell. It counts the cards as MXNet does."""
    driver, device, name = ctypes.CDLL(_DRIVER), ctypes.c_int(), ctypes.create_string_buffer(256)
    major, minor = ctypes.c_int(), ctypes.c_int()
    if status := (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), number)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
    ):
        raise OSError(f"NVIDIA's driver gives error {status}")
    return Card(name.value.decode(errors="replace"), (major.value, minor.value))


def set_deterministic(wanted: bool) -> None:
    """It counts only if no operator has run on a GPU yet. When it is off, the user's own variables apply."""
    for name in _DETERMINISTIC:
        os.environ.pop(name, None)
    os.environ.update(_DETERMINISTIC if wanted else _USERS_VALUES)


def cuda_wheel_folder() -> Path | None:
    """The folder from which MXNet is imported, if one of its CUDA wheels was installed there."""
    spec = importlib.util.find_spec("mxnet")
    folder = Path(spec.origin).parents[1] if spec and spec.origin else None
    return folder if folder and any(folder.glob("mxnet_cu*.dist-info")) else None


def missing_driver_link() -> str | None:
    """Our cuDNN opens the driver by a second name, and aborts without it. WSL and containers may lack that name."""
    folder = cuda_wheel_folder()
    if not folder or folder.name != OWN_FOLDER or (link := folder / "mxnet" / _DRIVER_LINK).exists():
        return None
    try:
        ctypes.CDLL(_DRIVER_LINK)
    except OSError:
        loaded = re.search(r"/\S*/libcuda\.so[\d.]*", Path("/proc/self/maps").read_text())
        driver = loaded[0] if loaded else f"/path/to/{_DRIVER}"
        return f"cuDNN needs the driver under the name {_DRIVER_LINK}. Run: ln -sf {driver} {link}"
    return None


def explain_load_error(error: OSError) -> str:
    """The loader names only the first library that it misses."""
    if not (found := re.search(r"(lib[\w+-]+\.so[\d.]*): cannot open shared object", str(error))):
        return f"MXNet's library does not load: {error}."
    if (library := found[1]) == _DRIVER:
        cure = (
            "It is part of NVIDIA's driver: install release 520 or later, and check it with nvidia-smi. "
            "A container needs the host's, as by docker run --gpus all."
        )
    elif library.startswith(("libcu", "libnccl", "libnv")):
        cure = f"It is part of CUDA 11, cuDNN 8 or NCCL 2. `{INSTALL}` installs them all."
    elif library.startswith(("libgomp", "libquadmath")):
        cure = "On Debian or Ubuntu: apt-get install libgomp1 libquadmath0"
    else:
        cure = "Install the system's package that holds it, or install MXNet again."
    return f"MXNet does not load, as {library} is missing. {cure}"
