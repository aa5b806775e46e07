"""Options that several commands share."""

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nextitem.cli.reading import LOG_HELP
from nextitem.errors import InputError


class Seen(StrEnum):
    yes = "yes"
    no = "no"
    last = "last"


LogPath = Annotated[str, typer.Argument(metavar="LOG", help=LOG_HELP)]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Items = Annotated[str | None, typer.Option("--items", help="A table of items: id, title, text and tags.")]
Preset = Annotated[str | None, typer.Option("--preset", help="A named set of settings, such as paper.")]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting; `nextitem models NAME` lists them.")
]
Seed = Annotated[int, typer.Option("--seed", help="The same seed gives the same model.")]
TimeBudget = Annotated[
    str | None, typer.Option("--time-budget", help="Fit training into this time, such as 90s or 2m.")
]
Device = Annotated[str | None, typer.Option("--device", help="cpu or cuda. Default: cuda when present.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster to work on: HOST:PORT, or auto.")]
Workers = Annotated[int | None, typer.Option(help="On the cluster. Default: one for each GPU, or else each machine.")]
Protocol = Annotated[
    str | None,
    typer.Option(help="time, given, leave-one-out, cold-items, random, new-users or newer. Default: by the log."),
]
TestShare = Annotated[float | None, typer.Option(help="Share that is tested on. Default: by the protocol.")]
Negatives = Annotated[int | None, typer.Option(help="Rank among this many sampled items, not all.")]
ExcludeSeen = Annotated[
    Seen | None,
    typer.Option("--exclude-seen", help="Leave out the history's items, or only its last. Default: as the log shows."),
]
Available = Annotated[
    Path | None,
    typer.Option("--available", help="The only items to recommend: an id a line, or a table with their stock."),
]


def refuse_overwriting(out: Path, inputs: Iterable[str | Path | None]) -> None:
    if out.exists() and any(Path(path).exists() and out.samefile(path) for path in inputs if path):
        raise InputError(f"{out} is one of the inputs. Give the output a name of its own.")


def seen_rule(choice: Seen | None) -> bool | Literal["last"] | None:
    if choice is None:
        return None
    return "last" if choice is Seen.last else choice is Seen.yes


def parse_settings(pairs: list[str] | None, option: str = "--set") -> dict[str, Any]:
    settings = {}
    for pair in pairs or []:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"{option} {pair} has no value. Write it as {name}=VALUE.")
        try:
            settings[name] = json.loads(value)
        except ValueError:
            settings[name] = value
    return settings


def item_table(path: str | None, item_reading: dict[str, Any]) -> Any:
    if path is None:
        if item_reading:
            raise InputError("The --items-… options describe an item table. Name the table with --items.")
        return None
    from nextitem.data.items import read_items

    return read_items(path, **item_reading)
