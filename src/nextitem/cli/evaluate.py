"""`nextitem evaluate`."""

import sys
from pathlib import Path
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
    model: Annotated[
        list[str] | None,
        typer.Option(help="A name, a model file or a settings file; repeatable. Default: auto and the baselines."),
    ] = None,
    protocol: options.Protocol = None,
    k: Annotated[list[int] | None, typer.Option("-k", help="Length of the lists. Default: 10 and 20.")] = None,
    test_share: options.TestShare = None,
    windows: Annotated[int, typer.Option(help="Test on this many periods in a row, training before each.")] = 1,
    negatives: options.Negatives = None,
    exclude_seen: options.ExcludeSeen = None,
    diversity: Annotated[list[float] | None, typer.Option(help="Also score lists this diverse; repeatable.")] = None,
    distances: Annotated[bool, typer.Option("--distances", help="Add SDESR's distance metrics.")] = False,
    report: Annotated[
        list[Path] | None, typer.Option(help="Write a page (.html), or the figures as .json, .csv or .md; repeatable.")
    ] = None,
    items: options.Items = None,
    preset: options.Preset = None,
    sets: options.Sets = None,
    seed: options.Seed = 0,
    seeds: Annotated[int, typer.Option(help="Train each model this many times, with successive seeds.")] = 1,
    time_budget: options.TimeBudget = None,
    device: options.Device = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="The folder that an interrupted run resumes from. Default: in your cache.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare models on events that none of them has seen.

    If it is interrupted, the same command resumes.
    """
    import nextitem
    from nextitem.data.datasets.fetching import cache_folder
    from nextitem.evaluation.entrants import entrants_of
    from nextitem.evaluation.report import check_destination

    settings = options.parse_settings(sets)
    for path in report or []:
        options.refuse_overwriting(path, [log, items, reading.get("test"), *(model or [])])
        check_destination(path)
    entrants = entrants_of(model or (DEFAULT_MODEL, *BASELINES))
    as_before: dict[str, Any] = next((one.saved.info.reading["options"] for one in entrants if one.saved), {})
    events = nextitem.read(log, **as_before | reading)
    print_reading(events)
    try:
        evaluation = nextitem.evaluate(
            events,
            entrants,
            protocol=protocol,
            k=k or (10, 20),
            test_share=test_share,
            windows=windows,
            negatives=negatives,
            exclude_seen=options.seen_rule(exclude_seen),
            diversity=diversity or (),
            distances=distances,
            items=options.item_table(items, item_reading),
            seed=seed,
            seeds=seeds,
            preset=preset,
            settings=settings,
            time_budget=time_budget,
            device=device,
            checkpoint=checkpoint or cache_folder() / "evaluations",
        )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise
    print_json(evaluation.to_json()) if as_json else print_evaluation(evaluation)
    for path in report or []:
        evaluation.save(path)
        print(f"Wrote {printable(path)}.", file=sys.stderr)


def print_evaluation(evaluation: "Evaluation") -> None:
    from nextitem.evaluation.report import tables

    print(tables.headline(evaluation))
    for table in tables.brief(evaluation):
        print()
        print_table(table.header, table.rows)
    print()
    for sentence in [*tables.remarks(evaluation), *(f"Warning: {one}" for one in evaluation.warnings)]:
        print(printable(sentence))
