"""`nextitem datasets`."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nextitem.cli.output import AsJson, print_json, print_table, printable


def datasets(
    name: Annotated[str | None, typer.Argument(help="The set to download. Without one, they are listed.")] = None,
    cache: Annotated[Path | None, typer.Option(help="Where sets are kept. Also NEXTITEM_CACHE.")] = None,
    mirror: Annotated[str | None, typer.Option(help="A URL or folder that has the source files as NAME/FILE.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the public benchmarks, or download one and print the path of its events."""
    from nextitem.data.datasets.registry import DATASETS, find_dataset

    if name is None:
        if as_json:
            return print_json({"datasets": [asdict(dataset) for dataset in DATASETS]})
        rows = [(dataset.name, dataset.about, dataset.credit, dataset.terms) for dataset in DATASETS]
        return print_table(["Name", "Contents", "Credit", "Terms"], rows)

    from nextitem.data.datasets.fetching import fetch

    dataset = find_dataset(name)
    print(f"Credit: {dataset.credit}. Terms: {dataset.terms}", file=sys.stderr)
    folder = fetch(dataset, cache, mirror)
    events, items = folder / "events.parquet", folder / "items.parquet"
    if as_json:
        return print_json({**asdict(dataset), "events": str(events), "items": str(items) if items.exists() else None})
    command = ["nextitem", "evaluate", str(events), "--protocol", dataset.protocol]
    print("Next:", printable(shlex.join(command + ["--items", str(items)] * items.exists())), file=sys.stderr)
    print(events)
