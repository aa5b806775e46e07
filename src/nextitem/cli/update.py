"""`nextitem update`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json, printable
from nextitem.cli.reading import print_reading, with_item_options, with_reading_options
from nextitem.cli.train import print_held_out
from nextitem.errors import InputError


@with_reading_options
@with_item_options
def update(
    model: options.ModelPath,
    reading: dict[str, Any],
    item_reading: dict[str, Any],
    log: Annotated[str | None, typer.Argument(metavar="[NEW_EVENTS]", help="Read as the model's own log was.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write here, and leave MODEL as it is.")] = None,
    items: options.Items = None,
    forget: Annotated[list[str] | None, typer.Option(metavar="USER", help="Remove a visitor; repeat for more.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Keep the result even if it is clearly worse.")] = False,
    device: options.Device = None,
    as_json: AsJson = False,
) -> None:
    """Take new events and items into a model, or remove a visitor from it."""
    from dataclasses import asdict

    import nextitem
    from nextitem.storage import check_replaceable

    if log is None and (not forget or items):
        raise InputError("Give a file of new events, or --forget USER alone.")
    out = out or model
    check_replaceable(out, "model")
    updated = old = nextitem.load(model)
    if log is not None:
        events = nextitem.read(log, **old.info.reading["options"] | reading)
        print_reading(events)
        updated = nextitem.update(
            old, events, items=options.item_table(items, item_reading), force=force, device=device
        )
    added = updated.info.statistics["events"] - old.info.statistics["events"]
    if forget:  # last, so that the new events cannot bring the visitor back
        updated = nextitem.forget(updated, forget)
    if updated is not old or out != model:
        updated.save(out)
    new_items = len(updated.catalogue) - len(old.catalogue)
    if as_json:
        return print_json({"out": str(out), "new_events": added, "new_items": new_items, **asdict(updated.info)})
    if added:
        print_held_out(updated.info)
    print(f"{printable(out)} has {added:,} new events and {new_items:,} new items.")
    if forget:
        print(f"It holds no events or vector of: {', '.join(map(printable, forget))}.")
