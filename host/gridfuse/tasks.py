"""Runs independent tasks with Dask: in this process, in worker processes, or on a cluster."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import filelock

from gridfuse_codegen.errors import GridfuseError, missing_extra

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Is told what is being counted, how many are done, and of how many."""
LOCK = ".lock"
MAX_WORKERS = 256
_LOOPBACK = "127.0.0.1"
_PATIENCE_S = 10
# Dask opens HTTP ports even with no dashboard. These leave them nothing to serve.
_NO_PAGES: dict[str, object] = {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}


@dataclass(frozen=True)
class Runner:
    client: Any = None
    progress: Progress | None = None

    def run(self, what: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """The results, in order. A task whose worker dies is run again, so each must be safe to repeat."""
        results: dict[int, Result] = {}
        report = self.progress or (lambda *_: None)
        report(what, 0, len(tasks))
        for number, result in self._on_workers(tasks) if self.client else self._here(tasks):
            results[number] = result
            report(what, len(results), len(tasks))
        return [results[number] for number in range(len(tasks))]

    @staticmethod
    def _here(tasks: Sequence[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
        import dask

        return enumerate(dask.delayed(task, traverse=False)().compute(scheduler="synchronous") for task in tasks)

    def _on_workers(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
        import distributed

        numbers = {self.client.submit(task, pure=False): number for number, task in enumerate(tasks)}
        try:
            for future in distributed.as_completed(numbers, loop=self.client.loop):
                yield numbers[future], future.result()
        except distributed.KilledWorker:
            raise GridfuseError("one task has killed several workers in turn; they may be short of memory") from None
        finally:
            self.client.cancel(list(numbers))


def default_workers(drives: int) -> int:
    return max(min(drives, os.cpu_count() or 1), 1)


@contextmanager
def running_in(
    folder: Path, workers: int = 1, scheduler: str | None = None, progress: Progress | None = None
) -> Iterator[Runner]:
    """A runner for tasks that write in `folder`, which no other job may do meanwhile. One worker is this process."""
    if not 1 <= workers <= MAX_WORKERS:
        raise GridfuseError(f"--workers must be from 1 to {MAX_WORKERS}, not {workers}")
    if not (find_spec("dask") and find_spec("distributed")):
        raise missing_extra("this needs Dask", "scale")
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder / LOCK, timeout=0))
        except filelock.Timeout:
            raise GridfuseError(f"{folder}: another gridfuse job is writing here; wait until it ends") from None
        except OSError as error:
            raise GridfuseError(f"{folder}: cannot write here: {error.strerror}; choose another --out") from None
        client = None
        if scheduler or workers > 1:
            client = stack.enter_context(_client(scheduler or stack.enter_context(local_cluster(workers))))
        if client and scheduler and not all(client.run(os.path.exists, str(folder.absolute() / LOCK)).values()):
            raise GridfuseError(f"{folder}: not every worker can see it; inputs and --out must be on a shared disk")
        yield Runner(client, progress)


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """Worker processes that listen on loopback only. One that dies is started again."""
    import dask
    import distributed

    with (
        dask.config.set(_NO_PAGES),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _client(scheduler: Any) -> Any:
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=_PATIENCE_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GridfuseError(f"--scheduler {scheduler}: no Dask scheduler answers there: {error}") from None
    if not client.nthreads():
        logging.getLogger(__name__).warning("the scheduler has no workers yet; waiting for one")
        client.wait_for_workers(1)
    return client
