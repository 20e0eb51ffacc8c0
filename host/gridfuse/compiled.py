"""numba for the host's hot loops. Import this late: `run` and `--help` must not pay for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForLoading:
    """numba's target context. Its own `refresh` readies the whole compiler, which cached code does not need."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        rtsys.initialize(self._context)


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, _ForLoading(target_context))  # type: ignore[no-untyped-call]
        return found and found._replace(target_context=target_context)


def compiled(function: Function) -> Function:
    """The machine code is cached. The cache notices a change only in the function's own file."""
    dispatcher: Any = numba.njit(cache=True, error_model="numpy")(function)
    dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, dispatcher)
