"""Compiled functions that only kernels call."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def subroutine(**options: Any) -> Callable[[F], F]:
    """Sooner compiled than a kernel: it needs no entry from Python, nor a copy for each literal."""
    return cast(Callable[[F], F], register_jitable(error_model="numpy", **options))
