"""Who may ask."""

import hmac
from collections.abc import Callable

from starlette.requests import Request

from nextitem.serving.config import KEY_VARIABLE, is_loopback
from nextitem.serving.operations import Refusal

_ADVICE = f"Start the server with a key in {KEY_VARIABLE}, or with --no-auth."


def gate(key: str | None, no_auth: bool) -> Callable[[Request], None]:
    """A function that refuses the requests that may not pass."""

    def with_key(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), secret):
            raise Refusal(401, "The API key is missing or wrong. Send Authorization: Bearer KEY.", "Authorization")

    secret = (key or "").encode()
    return with_key if key else (lambda request: None) if no_auth else _from_this_machine


def _from_this_machine(request: Request) -> None:
    """Loopback alone keeps out no web page: a browser posts to it, and a page's own name can be pointed at it."""
    host = request.headers.get("host", "localhost")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name):
        raise Refusal(403, f"Without a key, this server answers only under the name localhost. {_ADVICE}", "Host")
    if request.headers.get("origin", host).rpartition("//")[2] != host:
        raise Refusal(403, f"Without a key, this server answers no other site's pages. {_ADVICE}", "Origin")
