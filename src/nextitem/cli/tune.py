"""`nextitem tune`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json, print_table, printable
from nextitem.cli.reading import print_reading, with_item_options, with_reading_options
from nextitem.models import DEFAULT_MODEL


@with_reading_options
@with_item_options
def tune(
    log: options.LogPath,
    reading: dict[str, Any],
    item_reading: dict[str, Any],
    out: Annotated[Path, typer.Option(help="The settings file (.json) to write, for `train --settings`.")],
    model: Annotated[str, typer.Option(help="`nextitem models NAME` shows what is tried.")] = DEFAULT_MODEL,
    trials: Annotated[
        int | None, typer.Option(help="In all, with those of earlier runs. Default: 30, unless there is a budget.")
    ] = None,
    time_budget: Annotated[str | None, typer.Option(help="For this run of the search, such as 30m.")] = None,
    metric: Annotated[str, typer.Option(help="What to raise: hit, mrr, ndcg or recall, at a list length.")] = "ndcg@10",
    protocol: options.Protocol = None,
    test_share: options.TestShare = None,
    negatives: options.Negatives = None,
    exclude_seen: options.ExcludeSeen = None,
    items: options.Items = None,
    preset: options.Preset = None,
    sets: Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Hold a setting fixed.")] = None,
    search: Annotated[
        list[str] | None, typer.Option(metavar="NAME=[A,B]", help="Search only these settings, among these values.")
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    cluster: options.Cluster = None,
    workers: options.Workers = None,
    as_json: AsJson = False,
) -> None:
    """Search a model's settings on validation events, and write the best to a file.

    The trials are kept beside that file, so the same command resumes, or goes on to more --trials.
    """
    import nextitem

    settings, space = options.parse_settings(sets), options.parse_settings(search, "--search")
    options.refuse_overwriting(out, [log, items, reading.get("test")])
    events = nextitem.read(log, **reading)
    print_reading(events)
    try:
        best = nextitem.tune(
            events,
            model,
            out=out,
            trials=trials,
            time_budget=time_budget,
            metric=metric,
            protocol=protocol,
            test_share=test_share,
            negatives=negatives,
            exclude_seen=options.seen_rule(exclude_seen),
            items=options.item_table(items, item_reading),
            preset=preset,
            settings=settings,
            search=space or None,
            seed=seed,
            device=device,
            cluster=cluster,
            workers=workers,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise
    if as_json:
        return print_json({"out": str(out), **best.model_dump()})
    found = best.tuning
    if best.settings:
        print_table(["setting", "value"], best.settings.items())
    print(
        f"Validation {found['metric']} is {found['best']:.4f}, against {found['defaults']:.4f} with the defaults, "
        f"after {found['trials']} trials, {found['pruned']} of them stopped early. The best of many flatters itself."
    )
    print(f"Test it with `evaluate --model {printable(out)}`, and use it with `train --settings {printable(out)}`.")
