"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.extending import overload_method, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they do without reference counting, which would cost an atomic operation a call.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: lazily, cached on disk, and releasing the GIL."""
    compiled = njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # Numba's word for having nowhere to write, as in some containers
        compiled.enable_caching()
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, into each of its callers."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, once: it does enough work that the call costs nothing."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def kernel_method(declaration: Function) -> Function:
    """Let kernels call a protocol's method on any named tuple. The tuple's own, or else this one, is compiled in."""

    @wraps(declaration)  # Numba reads the signature
    def implementation(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, declaration.__name__, declaration)

    options = {"forceinline": True, **OPTIONS}
    overload_method(types.BaseNamedTuple, declaration.__name__, jit_options=options, strict=False)(implementation)
    return declaration
