"""A Linux board that the system's OpenSSH client reaches."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

from .child import ChildStream

DEFAULT_FOLDER = ".local/share/gridfuse"
_FORM = "ssh:[USER@]HOST[:PORT][,folder=DIR][,config=FILE]"
_DESTINATION = re.compile(
    r"(?:(?P<user>\w[\w.@-]*)@)?(?:(?P<host>\w[\w.-]*)|\[(?P<ipv6>[0-9a-fA-F:.]+(?:%\w+)?)\])(?::(?P<port>\d{1,5}))?",
    re.ASCII,
)
# A unit file and every login shell read these characters as they stand.
_FOLDER = re.compile(r"/?[\w.][\w.-]*(/[\w.-]+)*", re.ASCII)
# How host keys are checked is left to the user's configuration. A dead line is noticed after about 15 s.
_OPTIONS = (
    *("BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=5", "ServerAliveCountMax=3"),
    *("ClearAllForwardings=yes", "RemoteCommand=none", "LogLevel=ERROR"),
)
_SSH_FAILED = 255
_MARK = b"\ngridfuse "
_MOST_NOISE = 1 << 20


@dataclass(frozen=True)
class Remote:
    address: str
    """As the user wrote it."""
    host: str
    login: tuple[str, ...]
    """The arguments that tell ssh where to go."""
    folder: str
    """Where gridfuse is installed there; a relative one is in the home folder."""

    @classmethod
    def parse(cls, address: str) -> Remote:
        destination, *settings = (part.strip() for part in address.removeprefix("//").split(","))
        found = _DESTINATION.fullmatch(destination)
        keys = {key.strip().lower(): value.strip() for key, _, value in (each.partition("=") for each in settings)}
        if not found or not all(keys.values()) or keys.keys() - {"folder", "config"}:
            raise GridfuseError(f"the link {'ssh:' + address!r} is written {_FORM}")
        if found["port"] and not 0 < int(found["port"]) < 1 << 16:
            raise GridfuseError(f"ssh:{address}: a port is from 1 to 65535")
        folder = keys.get("folder", DEFAULT_FOLDER).removeprefix("~/").rstrip("/")
        if not _FOLDER.fullmatch(folder) or ".." in folder.split("/"):
            raise GridfuseError(
                f"ssh:{address}: the folder may hold only letters, digits and . _ - /, and may not go through .."
            )
        config = str(Path(keys["config"]).expanduser().absolute()) if "config" in keys else None
        options = {"-F": config, "-p": found["port"], "-l": found["user"]}
        host = found["host"] or found["ipv6"]
        login = [word for option, value in options.items() if value for word in (option, value)]
        return cls(address, host, (*login, host), folder)

    @property
    def link(self) -> str:
        """For a command line."""
        return shlex.quote(f"ssh:{self.address}")


def ssh_client() -> str:
    if path := shutil.which("ssh"):
        return path
    raise GridfuseError("the ssh client is not installed; Debian and Ubuntu have it as openssh-client")


class RemoteScript(ChildStream):
    """One line of sh, running on the board. It reports in lines that start with `gridfuse `, after an empty one."""

    def __init__(self, remote: Remote, script: str, arguments: Sequence[str]) -> None:
        self._remote, self._unread, self._has_reported = remote, b"", False
        options = [word for option in _OPTIONS for word in ("-o", option)]
        command = shlex.join(["exec", "sh", "-c", script, "sh", *arguments])
        super().__init__([ssh_client(), "-T", "-a", "-x", *options, *remote.login[:-1], "--", remote.host, command])

    def next_report(self, timeout: float) -> tuple[str, str]:
        """Its first word and the rest. Whatever the login's start-up files print is passed over."""
        while not (found := re.search(_MARK + rb"(\S+) ?(.*)\n", self._unread)):
            if not (data := super().read(timeout)):
                raise GridfuseError(f"{self._remote.host} has not answered for {timeout:g} s")
            self._unread = self._unread[-_MOST_NOISE:] + data
        self._unread, self._has_reported = self._unread[found.end() :], True
        return found[1].decode(errors="replace"), found[2].decode(errors="replace")

    def read(self, timeout: float) -> bytes:
        unread, self._unread = self._unread, b""
        return unread or super().read(timeout)

    def _explain(self, status: int | None, said: str) -> str:
        host, said = self._remote.host, said.replace("\r", "")
        if status != _SSH_FAILED and status is not None and status >= 0:
            return f"on {host}: {said or f'the program stopped with exit status {status}'}"
        if self._has_reported:
            return f"the connection to {host} was lost, or the program there was killed" + (f": {said}" if said else "")
        by_hand = shlex.join(["ssh", *self._remote.login])
        if "IDENTIFICATION HAS CHANGED" in said:
            return f"the host key of {host} has changed, so nothing was sent; `{by_hand}` tells more"
        if "Host key verification failed" in said:
            return f"the host key of {host} is not known; run `{by_hand}` once, and check the fingerprint"
        if "Permission denied (" in said:
            return f"{host} refused the login: {said} gridfuse asks for no password; install a key with ssh-copy-id"
        return f"cannot reach {host}: {said or 'ssh gave no reason'}"
