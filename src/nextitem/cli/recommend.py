"""`nextitem recommend`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json, print_table, printable

if TYPE_CHECKING:
    from nextitem.results import Reasons, Recommendations


def recommend(
    model: options.ModelPath,
    items: Annotated[list[str] | None, typer.Argument(help="The visitor's items, oldest first.")] = None,
    k: Annotated[int, typer.Option("-k", help="Length of the list.")] = 10,
    user: Annotated[
        str | None, typer.Option(help="A user of the log. With no items, their stored events count.")
    ] = None,
    allow: Annotated[list[str] | None, typer.Option(help="Only this item; repeat for more.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Never this item; repeat for more.")] = None,
    exclude_seen: options.ExcludeSeen = None,
    explain: Annotated[bool, typer.Option("--explain", help="Give the reasons for each result.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what a visitor will want next."""
    import nextitem

    results = nextitem.load(model).recommend(
        items or None,
        k,
        user=user,
        allow=allow or None,
        exclude=exclude,
        exclude_seen=options.seen_rule(exclude_seen),
        explain=explain,
    )
    if as_json:
        return print_json(results.to_json())
    if results.unknown:
        print("Unknown items, skipped:", ", ".join(map(printable, results.unknown)), file=sys.stderr)
    print_results(results, "No known item to go on, so these are the most popular:" if results.fallback else None)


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
