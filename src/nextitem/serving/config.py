"""How a server is set up."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path

from nextitem.errors import InputError

KEY_VARIABLE = "NEXTITEM_API_KEY"


@dataclass(frozen=True)
class Config:
    model: Path
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    available: Path | None = None
    store: str = field(default="memory", repr=False)
    session_minutes: int = 30
    key: str | None = field(default=None, repr=False)
    no_auth: bool = False
    linger: int = 0

    def __post_init__(self) -> None:
        if self.key and self.no_auth:
            raise InputError(f"{KEY_VARIABLE} is set, and --no-auth is given. Choose one.")
        if not (is_loopback(self.host) or self.key or self.no_auth):
            raise InputError(
                f"--host {self.host} lets other machines in, and the model holds visitors' data. Put a key in "
                f"{KEY_VARIABLE}, or pass --no-auth if something else guards the port."
            )
        if self.workers > 1 and self.store == "memory":
            raise InputError(
                "Each worker would see only some of a session's events. Share them with --store redis://HOST, "
                "or pass --store none if every request carries its items."
            )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
