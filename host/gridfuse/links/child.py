"""A child program's standard input and output as a byte stream."""

from __future__ import annotations

import fcntl
import os
import selectors
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from gridfuse_codegen.errors import GridfuseError

from .writer import Writer

_PIPE_BYTES = 1 << 20
_EXIT_SECONDS = 2.0
_QUOTED_BYTES = 2000


class ChildStream:
    def __init__(self, command: Sequence[str]) -> None:
        self._name = command[0]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed in close)
        pipe = subprocess.PIPE
        try:
            # In a session of its own it gets no Ctrl-C from the terminal. It ends when its input does.
            self._child = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=self._errors, start_new_session=True
            )
        except OSError as error:
            self._errors.close()
            raise GridfuseError(f"cannot start the edge program {self._name}: {error.strerror}") from error
        assert self._child.stdin and self._child.stdout
        self._input, self._output = self._child.stdin, self._child.stdout
        for end in (self._input, self._output):
            with suppress(AttributeError, OSError):  # only faster: Linux alone has it, and may refuse
                fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._output, selectors.EVENT_READ)
        self._writer = Writer(self._write_now, self._end_input)

    @property
    def pid(self) -> int:
        return self._child.pid

    def write(self, data: bytes) -> None:
        self._writer.put(data)

    def read(self, timeout: float) -> bytes:
        if not self._selector.select(timeout):
            return b""
        if data := os.read(self._output.fileno(), _PIPE_BYTES):
            return data
        status = self._exit_status()
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - _QUOTED_BYTES, 0))
        raise GridfuseError(self._explain(status, self._errors.read().decode(errors="replace").strip()))

    def close(self) -> None:
        self._writer.close()
        self._selector.close()
        self._output.close()
        if self._exit_status() is None:
            self._child.kill()
            self._child.wait()
        self._errors.close()

    def _write_now(self, data: bytes) -> None:
        with suppress(BrokenPipeError):
            self._input.write(data)
            self._input.flush()

    def _end_input(self) -> None:
        with suppress(BrokenPipeError):
            self._input.close()

    def _exit_status(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(_EXIT_SECONDS)
        return self._child.returncode

    def _explain(self, status: int | None, said: str) -> str:
        """Why the output has ended, from the exit status and the end of the standard error."""
        if status is None:
            ending = "closed its output"
        elif status < 0:
            ending = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            ending = f"stopped with exit status {status}"
        return f"the edge program {self._name} {ending}" + (f": {said}" if said else "")
