"""A Linux board for tests: an sshd on loopback, with its own keys and home, and only an old board's tools."""

import getpass
import os
import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

TOOLS = "cp date flock grep head id ln mkdir mktemp mv nproc readlink rm sha256sum tar timeout uname"
# Each tool counts itself, and the one whose turn it is kills the login's own process group, as a power cut would.
TOOL = """#!/bin/sh
if [ -f {root}/cut ]; then
    echo {name} >>{root}/calls
    calls=0; while read -r _; do calls=$((calls + 1)); done <{root}/calls
    read -r cut <{root}/cut
    [ "$calls" -lt "$cut" ] || kill -KILL 0
fi
{action}
"""
# A stand-in. It notes its arguments, and fails while a file is named after its verb.
SYSTEMCTL = 'echo "$*" >>{root}/systemctl.log; [ ! -e {root}/fail-"$2" ]'


class LoopbackBoard:
    """We listen, and give each connection to `sshd -i`, so nobody can take the port and no daemon stays behind."""

    def __init__(self, root: Path):
        self.root, self.home, self._sessions = root, root / "home", []
        for folder in (self.home, root / "bin"):
            folder.mkdir()
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / key], check=True)
        (root / "bin/sh").symlink_to("/bin/sh")
        self.restore_tools()
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # the empty folder that its unprivileged half is confined to
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.user = self._listener.getsockname()[1], getpass.getuser()
        (root / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(root / 'host_key.pub').read_text()}")
        (root / "sshd_config").write_text(
            f"HostKey {root}/host_key\nAuthorizedKeysFile {root}/user_key.pub\nStrictModes no\nUsePAM no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\n"
            "KexAlgorithms curve25519-sha256\n"
            f"SetEnv HOME={self.home} PATH={root}/bin XDG_RUNTIME_DIR={root}/run\n"
        )
        self.config = self.client_config("ssh_config")
        self.address = f"{self.user}@127.0.0.1:{self.port},config={self.config}"
        self._server = threading.Thread(target=self._serve, daemon=True)
        self._server.start()

    def client_config(self, name, known_hosts="known_hosts", key="user_key"):
        (self.root / name).write_text(
            f"Host jetson\n  HostName 127.0.0.1\n  Port {self.port}\n  User {self.user}\n"
            f"Host *\n  IdentityFile {self.root / key}\n  IdentitiesOnly yes\n  IdentityAgent none\n"
            f"  UserKnownHostsFile {self.root / known_hosts}\n  GlobalKnownHostsFile /dev/null\n"
        )
        return self.root / name

    def set_tool(self, name, action):
        (self.root / "bin" / name).write_text(TOOL.format(root=self.root, name=name, action=action))
        (self.root / "bin" / name).chmod(0o755)

    def restore_tools(self):
        for name in TOOLS.split():
            self.set_tool(name, f'exec {shutil.which(name)} "$@"')
        self.set_tool("sync", ":")  # the real one would wait for all of this machine's disks
        self.set_tool("systemctl", SYSTEMCTL.format(root=self.root))

    def cut_at(self, call):
        """Ends the login just before its `call`th use of a tool; None for never."""
        for name in ("calls", "cut"):
            (self.root / name).unlink(missing_ok=True)
        if call:
            (self.root / "cut").write_text(f"{call}\n")

    def pull_the_cable(self):
        for connection, _ in self._sessions:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _serve(self):
        command = [shutil.which("sshd") or "/usr/sbin/sshd", "-i", "-f", self.root / "sshd_config"]
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ends = {"stdin": connection, "stdout": connection, "start_new_session": True}
                self._sessions.append((connection, subprocess.Popen([*command, "-E", self.root / "sshd.log"], **ends)))

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._server.join()
        self._listener.close()
        self.pull_the_cable()
        for connection, sshd in self._sessions:
            sshd.wait(30)
            connection.close()
