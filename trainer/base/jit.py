"""Loops that numba compiles when they first run, and keeps on disk. It brings its own compiler."""

import functools
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def compiled(function: Callable[..., Any], *helpers: Any, reorders_sums: bool = False) -> Callable[..., Any]:
    """`function` must always get the same types. `helpers` are the plain functions that it calls."""

    @functools.cache
    def dispatcher() -> Any:
        import numba.extending  # half a second, which only training needs

        for helper in helpers:
            allow(helper)
        function.__qualname__ = cache_name(function, helpers)
        options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc"} if reorders_sums else False}
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no folder is writable
            return numba.njit(**options)(function)

    return lambda *arguments: dispatcher()(*arguments)


def cache_name(function: Callable[..., Any], helpers: Sequence[Any]) -> str:
    """numba notices no change in a helper's file, and mixes up variants of one name that are cached at once."""
    sources = (each.__name__.encode() + Path(each.__code__.co_filename).read_bytes() for each in helpers)
    return f"{function.__name__}_{zlib.crc32(b''.join(sources)):x}"


@functools.cache
def allow(helper: Callable[..., Any]) -> None:
    """Let compiled code call a plain function."""
    import numba.extending

    # No flag may assume that a value is finite: a NaN has to come through.
    numba.extending.register_jitable(error_model="numpy", fastmath={"contract"}, forceinline=True)(helper)
