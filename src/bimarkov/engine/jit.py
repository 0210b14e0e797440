"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they do without reference counting, which would cost an atomic operation a call.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: lazily, cached on disk, and releasing the GIL."""
    return cast(Function, njit(cache=True, nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, into each of its callers."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, once: it does enough work that the call costs nothing."""
    return cast(Function, register_jitable(**OPTIONS)(function))
