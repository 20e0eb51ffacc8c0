"""Who may see the page."""

from __future__ import annotations

import ipaddress
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9.-]+))(?::\d+)?")


def new_token() -> str:
    return secrets.token_urlsafe(16)


def is_token(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{22,128}", text))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Guard:
    """The token is the first part of every path. Unlike a cookie, it does not reach the host's other ports."""

    token: str | None

    @classmethod
    def of(cls, host: str, token: str | None = None) -> Guard:
        """A server on `host` gets a token unless only this machine can reach it."""
        return cls(token or (None if is_loopback(host) else new_token()))

    @property
    def root(self) -> str:
        return f"/{self.token}/" if self.token else "/"

    def refusal(self, path: str, headers: Mapping[str, str], name: str = "display") -> str | None:
        host = headers.get("Host", "").lower()
        if self.token:
            given = path.removeprefix("/").partition("/")[0]
            if not secrets.compare_digest(given.encode(errors="replace"), self.token.encode()):
                return f"This {name} needs its access token. Open the whole address that gridfuse printed."
        elif not ((parts := _HOST.fullmatch(host)) and is_loopback(parts["v6"] or parts["name"])):
            # Another site's name can be made to point at 127.0.0.1, and its scripts would then count as ours.
            return f"Open this {name} as localhost or 127.0.0.1."
        foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        followed_a_link = headers.get("Sec-Fetch-Dest") == "document"
        if (foreign and not followed_a_link) or headers.get("Origin", f"//{host}").lower().partition("//")[2] != host:
            return f"Other sites may not read this {name}."
        return None
