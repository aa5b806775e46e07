"""The command line. Its modules import the heavy libraries only inside functions, so that `--help` starts at once."""

import io
import logging
import sys
from collections.abc import Callable, Sequence

import typer

from nextitem.cli.datasets import datasets
from nextitem.cli.demo import demo
from nextitem.cli.evaluate import evaluate
from nextitem.cli.export import export
from nextitem.cli.inspect import inspect
from nextitem.cli.models import models
from nextitem.cli.output import printable
from nextitem.cli.plugins import with_plugins
from nextitem.cli.recommend import recommend
from nextitem.cli.serve import serve
from nextitem.cli.similar import similar
from nextitem.cli.train import train
from nextitem.cli.tune import tune
from nextitem.cli.update import update
from nextitem.errors import InputError, ModelError

app = typer.Typer(
    help="Given what a visitor just did, what will they want next?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
COMMANDS: list[Callable[..., None]] = [
    demo,
    inspect,
    train,
    recommend,
    similar,
    evaluate,
    tune,
    update,
    serve,
    export,
    models,
    datasets,
]
for command in COMMANDS:
    app.command()(command if command in (inspect, datasets) else with_plugins(command))


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps standard error to print above itself.
        print(printable(record.getMessage()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title that the terminal's encoding lacks is spelt out
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("nextitem")
    logger.handlers = [_Notes()]
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="nextitem")
    except (InputError, ModelError, OSError) as error:
        print("Error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)
