"""Reads input under a cap on memory and processor time. It may end the process, so use one of its own."""

import faulthandler
import logging
import resource
import signal
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gridfuse import GridfuseError

SPARE_BYTES = 768 << 20
"""Of address space, over what the process has before it reads. That is less than the largest record of a bag."""
SECONDS = 5


class Outcome(NamedTuple):
    kind: str
    """read, refused or fault."""
    text: str = ""


class _Overtime(BaseException):
    """No reader's `except` takes it for damage."""


def _interrupt(*_: object) -> None:
    raise _Overtime(f"over {SECONDS} s of processor time")


def _lower(limit: int, value: int) -> None:
    resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))


def attempt(read: Callable[[], object]) -> Outcome:
    """What `read` returns is kept as text, since a recording that is read in part says so in its notes."""
    faulthandler.enable()
    faulthandler.register(signal.SIGXCPU, chain=True)
    logging.disable()
    warnings.simplefilter("ignore")
    before = {limit: resource.getrlimit(limit)[0] for limit in (resource.RLIMIT_AS, resource.RLIMIT_CPU)}
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    _lower(resource.RLIMIT_AS, pages * resource.getpagesize() + SPARE_BYTES)
    # A loop in C never sees the timer, and ends the process.
    _lower(resource.RLIMIT_CPU, int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 4 * SECONDS)
    signal.signal(signal.SIGPROF, _interrupt)
    try:
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        try:
            told = read()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        return Outcome("read", told if isinstance(told, str) else "")
    except GridfuseError as error:
        return Outcome("refused", str(error))
    except (Exception, _Overtime) as error:
        ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "/gridfuse" in frame.filename]
        places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in ours[:-4:-1])
        return Outcome("fault", f"{type(error).__name__} at {places}: {str(error)[:200]}")
    finally:
        for limit, value in before.items():
            _lower(limit, value)
