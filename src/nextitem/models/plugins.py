"""Users' own models: registered by import, by a file that the user names, or by an installed package.

A model file names its model and nothing else, so opening one never chooses code to run.
"""

import importlib.util
import os
import sys
from collections.abc import Container
from pathlib import Path
from typing import Any

from nextitem.errors import InputError

VARIABLE = "NEXTITEM_PLUGINS"  # in the environment, so that worker processes find them too
ENTRY_POINTS = "nextitem.models"
REGISTERED: dict[str, type] = {}


def add_files(paths: list[Path]) -> None:
    os.environ[VARIABLE] = os.pathsep.join(map(str, dict.fromkeys([*files(), *(path.resolve() for path in paths)])))
    for path in paths:
        _run(path.resolve())


def files() -> list[Path]:
    return [Path(path).resolve() for path in os.environ.get(VARIABLE, "").split(os.pathsep) if path]


def summaries(built_in: Container[str]) -> dict[str, str]:
    for path in files():
        _run(path)
    found = {entry.name: entry.value for entry in _installed() if entry.name not in built_in}
    return found | {name: (kind.__doc__ or "").strip().partition("\n")[0] for name, kind in REGISTERED.items()}


def find(name: str) -> Any:
    return REGISTERED[name] if name in REGISTERED else _installed()[name].load()


def _installed() -> Any:
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINTS)


def _run(path: Path) -> None:
    name = f"nextitem_plugin_{bytes(path).hex()}"
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, path) if path.is_file() else None
    if spec is None or spec.loader is None:
        raise InputError(f"The plugin {path} is not a Python file. Name the .py file that registers your model.")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise
