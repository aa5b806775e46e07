"""`nextitem evaluate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json, print_table, printable
from nextitem.cli.reading import print_reading, with_item_options, with_reading_options
from nextitem.models import BASELINES, DEFAULT_MODEL

if TYPE_CHECKING:
    from nextitem.evaluation.results import Evaluation


@with_reading_options
@with_item_options
def evaluate(
    log: options.LogPath,
    reading: dict[str, Any],
    item_reading: dict[str, Any],
    model: Annotated[list[str] | None, typer.Option(help="Repeat for more. Default: auto and the baselines.")] = None,
    protocol: Annotated[
        str | None,
        typer.Option(help="time, given, leave-one-out, cold-items, random or new-users. Default: by the log."),
    ] = None,
    k: Annotated[list[int] | None, typer.Option("-k", help="Length of the lists. Default: 10 and 20.")] = None,
    test_share: Annotated[float | None, typer.Option(help="Share that is tested on. Default: by the protocol.")] = None,
    negatives: Annotated[int | None, typer.Option(help="Rank among this many sampled items, not all.")] = None,
    exclude_seen: options.ExcludeSeen = None,
    diversity: Annotated[list[float] | None, typer.Option(help="Also score lists this diverse; repeatable.")] = None,
    distances: Annotated[bool, typer.Option("--distances", help="Add SDESR's distance metrics.")] = False,
    items: options.Items = None,
    preset: options.Preset = None,
    sets: options.Sets = None,
    seed: options.Seed = 0,
    time_budget: options.TimeBudget = None,
    device: options.Device = None,
    as_json: AsJson = False,
) -> None:
    """Compare models on events that none of them has seen."""
    import nextitem

    settings = options.parse_settings(sets)
    events = nextitem.read(log, **reading)
    print_reading(events)
    evaluation = nextitem.evaluate(
        events,
        model or (DEFAULT_MODEL, *BASELINES),
        protocol=protocol,
        k=k or (10, 20),
        test_share=test_share,
        negatives=negatives,
        exclude_seen=options.seen_rule(exclude_seen),
        diversity=diversity or (),
        distances=distances,
        items=options.item_table(items, item_reading),
        seed=seed,
        preset=preset,
        settings=settings,
        time_budget=time_budget,
        device=device,
    )
    print_json(evaluation.to_json()) if as_json else print_evaluation(evaluation)


def print_evaluation(evaluation: "Evaluation") -> None:
    cells = {(row["model"], row["targets"], row["metric"]): _cell(row) for row in evaluation.table.to_dicts()}
    cases, repeats = len(evaluation.repeats), int(evaluation.repeats.sum())
    seen = {True: "left out", False: "allowed", "last": "allowed, but for the last"}[evaluation.exclude_seen]
    print(f"Protocol {evaluation.protocol}: {cases:,} cases, {repeats:,} of them repeats. Seen items are {seen}.")
    for k in evaluation.ks:
        names = [name for name in evaluation.table["metric"].unique(maintain_order=True) if name.endswith(f"@{k}")]
        distances = [evaluation.metric_name(name, k) for name in evaluation.outcomes[0].distances.get(k, {})]
        columns = {name: ("all", name) for name in names if name not in distances}
        if 0 < repeats < cases:
            columns |= {f"hit, {targets}": (targets, names[0]) for targets in ("repeat", "new")}
        print()
        print_table(
            ["model", *columns, "training"],
            [
                [one.model, *(cells[one.model, *key] for key in columns.values()), f"{one.train_seconds:.1f} s"]
                for one in evaluation.outcomes
            ],
        )
        if distances:  # a list can be near its targets and hold none, so the hit rate stands beside them
            shown, models = [names[0], *distances], [one.model for one in evaluation.outcomes]
            print()
            print_table(
                ["model", *shown], [[one, *(cells.get((one, "all", name)) for name in shown)] for one in models]
            )
    print("\n± is the wider side of a 95% interval.")
    if evaluation.several_targets:
        print(f"Each of {len(set(evaluation.sequences)):,} lists is scored against all of its sequence's targets.")
    if cold := evaluation.cold_items:
        k, ranked = evaluation.ks[0], min(cold, 1 + (evaluation.negatives or cold))
        print(f"Lists hold only the {cold:,} withheld items. Chance gives a hit@{k} of {min(k / ranked, 1):.4f}.")
    if unknown := max(outcome.unknown_targets for outcome in evaluation.outcomes):
        print(f"{unknown:,} targets were never seen in training, and count as misses.")
    for note in evaluation.notes:
        print(printable(note))


def _cell(row: dict[str, Any]) -> str:
    if row["low"] is None or row["targets"] != "all":
        return f"{row['value']:.3f}"
    return f"{row['value']:.4f} ±{max(row['high'] - row['value'], row['value'] - row['low']):.4f}"
