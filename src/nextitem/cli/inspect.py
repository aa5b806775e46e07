"""`nextitem inspect`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextitem.cli.output import AsJson, print_json, print_table
from nextitem.cli.reading import LOG_HELP, reading_lines, with_item_options, with_reading_options

if TYPE_CHECKING:
    from nextitem.data.log import Log

_BAR_WIDTH = 40
_WHY = {
    "given": "the log says which events are the test",
    "time": "the log has times, so the newest events are held out",
    "leave-one-out": "the log has no times, so each sequence's last event is held out",
}


@with_item_options
@with_reading_options
def inspect(
    log: Annotated[list[str], typer.Argument(help=LOG_HELP, show_default=False)],
    items: Annotated[str | None, typer.Option(metavar="PATH", help="An item table to check against the log.")] = None,
    as_json: AsJson = False,
    *,
    reading: dict[str, Any],
    item_reading: dict[str, Any],
) -> None:
    """Show how a log is read, and what is in it."""
    from nextitem.data.reading import read
    from nextitem.data.summary import summarise

    events = read(log[0] if len(log) == 1 else log, **reading)
    summary = summarise(events)
    if items is not None:
        summary["item_table"] = _summarise_items(items, item_reading, events)
    if as_json:
        return print_json(summary)
    print(*reading_lines(events), "", sep="\n")
    print_table(["Figure", "Value"], _figures(summary))
    if time := summary["time"]:
        most = max(period["events"] for period in time["activity"])
        rows = [(p["from"], f"{p['events']:,}", "#" * -(-_BAR_WIDTH * p["events"] // most)) for p in time["activity"]]
        print()
        print_table([f"{time['period'].capitalize()} from", "Events", ""], rows)


def _summarise_items(source: str, options: dict[str, Any], log: "Log") -> dict[str, Any]:
    from dataclasses import asdict

    from nextitem.data.items import read_items

    table = read_items(source, **options)
    joined = table.join(log.item_ids)
    return {"items": len(table), "missing": joined.missing, "unlogged": joined.unlogged, **asdict(table.reading)}


def _figures(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    lengths = summary["lengths"]
    for name in ("users", "baskets", "test_events"):
        if summary[name] is not None:
            yield name.replace("_", " ").capitalize(), f"{summary[name]:,}"
    yield "Events to predict", f"{summary['targets']:,}" + ("" if summary["targets"] else ", so nothing can be learnt")
    yield (
        "Length",
        f"median {lengths['median']:,}, mean {lengths['mean']:,.1f}, 90% up to {lengths['90%']:,}, "
        f"longest {lengths['longest']:,}; {lengths['one_event']:,} of one event",
    )
    yield "Repeats", f"{summary['repeat_share']:.1%} of the events to predict are already in their history"
    if time := summary["time"]:
        yield "Ties", f"{summary['tie_share']:.1%} of events have the time of the one before"
        yield "Span", f"{time['first']} to {time['last']}"
    yield "Top items", ", ".join(f"{top['item']} ({top['events']:,})" for top in summary["top_items"])
    yield "Items seen once", f"{summary['items_seen_once']:,}"
    yield "Protocol", f"{summary['protocol']}: {_WHY[summary['protocol']]}"
    if table := summary.get("item_table"):
        gaps = f"lacks {table['missing']:,} logged items, and has {table['unlogged']:,} with no events"
        yield "Item table", f"{table['items']:,} items; {gaps}"
        yield "Item columns", "; ".join(f"{role} = {columns}" for role, columns in table["roles"].items())
        for line in [f"{reason}: {count:,} rows" for reason, count in table["dropped"].items()] + table["notes"]:
            yield "", line
