"""`--plugin`, for every command that can meet a user's own model."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from nextitem.cli.reading import Command, with_options
from nextitem.models import plugins

_Files = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE.py", help="Run a file that registers your own model.")
]


def with_plugins(command: Command) -> Command:
    @functools.wraps(command)
    def after_plugins(*args: Any, plugin: dict[str, list[Path]], **keywords: Any) -> None:
        if plugin:
            plugins.add_files(plugin["files"])
        command(*args, **keywords)

    return with_options(after_plugins, "plugin", {"files": _Files})
