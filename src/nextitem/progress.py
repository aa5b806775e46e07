"""Progress on standard error: a bar in a terminal, and notes through the `nextitem` logger."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

note = logging.getLogger("nextitem").info


@contextmanager
def bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as display:
        task = display.add_task(description, total=1.0)
        yield lambda share: display.update(task, completed=share)
