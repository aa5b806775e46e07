"""The application on Uvicorn, in one process or several."""

import logging
import os
import socket
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from nextitem.errors import InputError
from nextitem.serving.app import create_app
from nextitem.serving.config import Config

_SECONDS_TO_DRAIN = 25


def serve(config: Config, announce: Callable[[str], None]) -> None:
    """Runs until a signal stops it. `announce` gets the address once the model has been found sound."""
    options: dict[str, Any] = {
        "workers": config.workers,
        "ws": "none",
        "log_level": "warning",
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
        "timeout_keep_alive": 75,  # longer than load balancers keep an idle connection, so that they close it first
        "timeout_lame_duck": config.linger,
        "timeout_graceful_shutdown": _SECONDS_TO_DRAIN,
        "timeout_worker_healthcheck": 60,
    }
    with _listening(config) as listener:
        host, port = listener.getsockname()[:2]
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        if config.workers == 1:
            server = uvicorn.Server(uvicorn.Config(create_app(config), **options))
            announce(address)
            return server.run([listener])
        with tempfile.TemporaryDirectory(prefix="nextitem-") as counts:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
            create_app(config)  # a fault is reported once, and the workers find the kernels compiled
            announce(address)
            Multiprocess(uvicorn.Config(partial(_worker_app, config), factory=True, **options), [listener]).run()


def _listening(config: Config) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {config.host}, port {config.port}: {error.strerror}. Choose another --host or --port."
        ) from None


def _worker_app(config: Config) -> Starlette:
    logger = logging.getLogger("nextitem")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    return create_app(config)
