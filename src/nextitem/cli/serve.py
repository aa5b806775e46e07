"""`nextitem serve`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json, printable
from nextitem.errors import needing
from nextitem.serving.config import KEY_VARIABLE, Config


def serve(
    model: options.ModelPath,
    host: Annotated[str, typer.Option(help=f"Beyond loopback, put a key in {KEY_VARIABLE}.")] = Config.host,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = Config.port,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes; at most one a core.")] = Config.workers,
    available: options.Available = None,
    store: Annotated[
        str, typer.Option(envvar="NEXTITEM_STORE", help="Where sessions' events are kept: memory, none or redis://…")
    ] = Config.store,
    session_minutes: Annotated[
        int, typer.Option(min=1, max=525_600, help="A session is forgotten this long after its last event.")
    ] = Config.session_minutes,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Answer anyone who can reach the port.")] = False,
    linger: Annotated[
        int, typer.Option(min=0, help="Seconds to go on taking requests after a stop signal, for a load balancer.")
    ] = Config.linger,
    as_json: AsJson = False,
) -> None:
    """Answer requests over HTTP. The model file and the availability list are reloaded when they change."""
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    config = Config(model, host, port, workers, available, store, session_minutes, key, no_auth, linger)
    # Read as the numerical libraries load. A team of threads would spin on the core that parses requests.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    def announce(address: str) -> None:
        if as_json:
            print_json({"url": address})
        else:
            print(f"Serving {printable(Path(model).name)} at {address}. Its interface is described at {address}/docs")
        sys.stdout.flush()

    with needing("Install nextitem with its serve extra, as in: pip install '.[serve]'"):
        from nextitem.serving import server

    server.serve(config, announce)
