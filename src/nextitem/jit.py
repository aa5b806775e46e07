"""Numba compilation, with the options that every kernel shares."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads can share the work."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
