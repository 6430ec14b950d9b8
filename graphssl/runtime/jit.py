"""Numba compilation with the settings that every kernel shares."""

from collections.abc import Callable
from typing import Any

import numba

Kernel = Callable[..., Any]

# Not full fastmath: it presumes that there are no infinities, and we pad with them.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


def kernel(function: Kernel) -> Kernel:
    """Compile on first call, cached on disk. Kernels are serial and release the GIL."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no writable cache folder
        return numba.njit(**_OPTIONS)(function)


def subroutine(function: Kernel) -> Kernel:
    """Compile a helper into the kernels that call it. It must not allocate arrays."""
    # Without reference counting, passing an array to the helper costs no atomic operation.
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)
