"""`nextitem recommend`."""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json, print_table, printable
from nextitem.cli.reading import with_history_options
from nextitem.errors import InputError

if TYPE_CHECKING:
    from nextitem.cluster import Cluster
    from nextitem.recommender import Query, Recommender
    from nextitem.results import Reasons, Recommendations


@with_history_options
def recommend(
    model: options.ModelPath,
    items: Annotated[list[str] | None, typer.Argument(help="The visitor's items, oldest first.")] = None,
    k: Annotated[int, typer.Option("-k", help="Length of the list.")] = 10,
    user: Annotated[
        str | None,
        typer.Option(help="A user of the log. With no items, their stored events count. With --input: their column."),
    ] = None,
    allow: Annotated[list[str] | None, typer.Option(help="Only this item; repeat for more.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Never this item; repeat for more.")] = None,
    available: options.Available = None,
    exclude_seen: options.ExcludeSeen = None,
    diversity: Annotated[
        float | None, typer.Option(help="From 0 to 1: trades likely items for ones that differ from each other.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Give the reasons for each result.")] = False,
    as_json: AsJson = False,
    source: Annotated[
        str | None,
        typer.Option("--input", metavar="PATH", help="A log, or a table with a history in each row: a list for each."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="For --input's lists: .parquet, .csv or .jsonl. The options below say how to read it."),
    ] = None,
    cluster: options.Cluster = None,
    workers: options.Workers = None,
    *,
    reading: dict[str, Any],
) -> None:
    """List what a visitor will want next, or do so for every history in a file."""
    from nextitem.cluster import Cluster
    from nextitem.recommender import Query, load

    if (source is None) != (out is None):
        raise InputError("--input and --out go together: the file of histories, and the file for their lists.")
    if source is None and reading:
        raise InputError(f"--{next(iter(reading)).replace('_', '-')} says how to read --input, which is not given.")
    if source is not None and (items or explain):
        raise InputError("Items and --explain are for one history. Leave them out, or leave out --input.")
    if (remote := Cluster.of(cluster, workers)) and source is None:
        raise InputError("--cluster shares out the histories of --input, which is not given.")
    recommender, eligible = load(model), None
    if available is not None:
        from nextitem.serving.availability import read_available

        eligible = recommender.catalogue.mask(read_available(available, recommender.catalogue))
    seen = options.seen_rule(exclude_seen)
    query = Query(None, k, None, allow or None, exclude, seen, explain, eligible=eligible, diversity=diversity)
    if source is not None and out is not None:
        options.refuse_overwriting(out, [source, model, available])
        return _write_lists(
            recommender, query, source, reading | ({"user": user} if user else {}), out, remote, as_json
        )
    [results] = recommender.answer([replace(query, items=items or None, user=user)])
    if as_json:
        return print_json(results.to_json())
    if results.unknown:
        print("Unknown items, skipped:", ", ".join(map(printable, results.unknown)), file=sys.stderr)
    print_results(results, "No known item to go on, so these are the most popular:" if results.fallback else None)


def _write_lists(
    model: "Recommender",
    query: "Query",
    source: str,
    reading: dict[str, Any],
    out: Path,
    cluster: "Cluster | None",
    as_json: bool,
) -> None:
    from nextitem.serving.bulk import write_lists
    from nextitem.serving.histories import read_histories

    tally = write_lists(model, read_histories(source, reading), query, out, cluster)
    if as_json:
        return print_json({"out": str(out), **asdict(tally)})
    print(f"Wrote {tally.rows:,} rows, for {tally.histories:,} histories, to {printable(out)}.")
    if tally.unknown_ids:
        print(f"Skipped {tally.unknown_ids:,} unknown ids.")
    if tally.fallbacks:
        print(f"{tally.fallbacks:,} histories had no known item, and got the most popular.")


def print_results(results: "Recommendations", title: str | None = None) -> None:
    columns: dict[str, list] = {
        "rank": list(range(1, len(results) + 1)),
        "item": [result.item for result in results],
        "title": [result.title for result in results],
        "score": [f"{result.score:.4g}" for result in results],
        "because of": [_history(result.reasons) for result in results],
        "signals": [_signals(result.reasons) for result in results],
    }
    shown = {name: cells for name, cells in columns.items() if name in ("rank", "item", "score") or any(cells)}
    print_table(list(shown), zip(*shown.values(), strict=True), title)


def _history(reasons: "Reasons | None") -> str:
    return ", ".join(f"{cause.title or cause.item} {cause.effect:+.2g}" for cause in reasons.history) if reasons else ""


def _signals(reasons: "Reasons | None") -> str:
    strongest = list(reasons.signals.items())[:4] if reasons else []
    return ", ".join(f"{signal} {weight:+.2g}" for signal, weight in strongest if weight > 0)
