"""numba for the host's hot loops. Import this late: `run` and `--help` must not pay for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """The machine code is cached. The cache notices a change only in the function's own file."""
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
