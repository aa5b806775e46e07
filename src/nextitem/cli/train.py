"""`nextitem train`."""

import logging
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextitem.cli import options
from nextitem.cli.output import AsJson, print_json, print_table, printable
from nextitem.cli.reading import print_reading, with_item_options, with_reading_options
from nextitem.models import DEFAULT_MODEL, find

if TYPE_CHECKING:
    from nextitem.recommender import Info


@with_reading_options
@with_item_options
def train(
    log: options.LogPath,
    reading: dict[str, Any],
    item_reading: dict[str, Any],
    out: Annotated[Path, typer.Option("--out", help="The model file to write.")],
    model: Annotated[str | None, typer.Option("--model", help="`nextitem models` lists them. Default: auto.")] = None,
    items: options.Items = None,
    preset: options.Preset = None,
    sets: options.Sets = None,
    settings_file: Annotated[
        Path | None, typer.Option("--settings", help="A model and its settings, as `nextitem tune` writes them.")
    ] = None,
    seed: options.Seed = 0,
    time_budget: options.TimeBudget = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    workers: options.Workers = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on a log, and save it.

    If it is interrupted, the same command resumes from the checkpoint beside the model file.
    """
    from dataclasses import asdict

    import nextitem
    from nextitem.settings import Choice
    from nextitem.storage import check_replaceable
    from nextitem.training.run import torchrun_rank

    started = time.monotonic()
    settings: dict[str, Any] = {}
    if settings_file is not None:
        model, preset, settings = Choice.read(settings_file).applied(model, preset)
    find(model or DEFAULT_MODEL)
    settings |= options.parse_settings(sets)
    check_replaceable(out, "model")
    events = nextitem.read(log, **reading)
    if torchrun_rank():
        logging.getLogger("nextitem").setLevel(logging.WARNING)
    else:
        print_reading(events)
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    try:
        trained = nextitem.train(
            events,
            model,
            items=options.item_table(items, item_reading),
            seed=seed,
            preset=preset,
            settings=settings,
            time_budget=time_budget,
            device=device,
            cluster=cluster,
            workers=workers,
            checkpoint=checkpoint,
        )
    except KeyboardInterrupt:
        if checkpoint.exists():
            print(f"Stopped. The same command resumes from {printable(checkpoint)}.", file=sys.stderr)
        raise
    if torchrun_rank():  # the first process saves and reports for all
        return
    trained.save(out)
    seconds = time.monotonic() - started
    if as_json:
        return print_json({"out": str(out), "seconds": seconds, **asdict(trained.info)})
    print_held_out(trained.info)
    print(f"Saved {trained.info.model}, with {len(trained.catalogue):,} items, to {printable(out)} in {seconds:.0f} s.")


def print_held_out(info: "Info") -> None:
    if not info.held_out:
        return print("No events were held out, so quality was not measured.")
    k, newest = info.held_out["k"], "each user's newest events" if info.by_user else "the newest events"
    print_table(
        ["model", f"hit@{k}", f"mrr@{k}", f"ndcg@{k}"],
        [[name, *(f"{value:.4f}" for value in row.values())] for name, row in info.held_out["quality"].items()],
        f"Quality on {info.held_out['cases']:,} of {newest}, from before the model took them in:",
    )
