"""A paper's comparison, ablations and sweeps, as Markdown tables.

python benchmarks/papers.py csgnn                        # quick: fits 2 cores
python benchmarks/papers.py csgnn --full                 # the paper's preset on the paper's sets: wants a GPU
python benchmarks/papers.py cgcd --only layers factors --out results

Sets are fetched as by `nextitem datasets`. An interrupted table resumes.
"""

import argparse
import resource
from pathlib import Path

import polars as pl
from paper_tables import PAPERS

import nextitem
from nextitem.data.datasets.fetching import cache_folder, fetch
from nextitem.data.datasets.registry import find_dataset


def load(name, cache, with_items):
    folder = cache_folder(cache) / name
    if not (folder / "events.parquet").exists():
        fetch(find_dataset(name), cache)
    events = pl.read_parquet(folder / "events.parquet")
    if name == "ml-1m":  # the papers drop its rarest films
        events = events.filter(pl.len().over("item") >= 5)
    if "split" not in events.columns:  # the order of users in some published files gives test events away
        events = events.rename({"sequence": "user"}, strict=False)
        users = events.select("user").unique().sort("user").sample(fraction=1, shuffle=True, seed=0)
        events = users.with_row_index("place").join(events, on="user").sort("place", "position")
        events = events.drop("user").rename({"place": "user"})
    if not with_items:
        return nextitem.read(events), None
    if not (folder / "items.parquet").exists():
        raise SystemExit(
            f"This paper reads item text. Put a table of item, title, text and tags at {folder}/items.parquet."
        )
    items = pl.read_parquet(folder / "items.parquet").select("item", "title", "text", "tags")
    return nextitem.read(events), items.sample(fraction=1, shuffle=True, seed=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paper", choices=PAPERS)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--only", nargs="+", help="names of tables")
    parser.add_argument("--seeds", type=int, help="in place of each table's own number")
    parser.add_argument("--cache", type=Path, help="a folder of sets, as NAME/events.parquet")
    parser.add_argument("--out", type=Path, help="a folder for each table's page and JSON")
    args = parser.parse_args()

    tables = list(PAPERS[args.paper](args.full))
    if set(args.only or ()) - (names := {table.name for table in tables}):
        parser.error(f"the tables are {', '.join(sorted(names))}")
    for table in tables:
        if args.only and table.name not in args.only:
            continue
        log, items = load(table.data, args.cache, args.paper in ("rl-cngcn", "sdesr"))
        options = table.options | ({"seeds": args.seeds} if args.seeds else {})
        evaluation = nextitem.evaluate(log, table.models, items=items, checkpoint=cache_folder() / "papers", **options)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(
            f"## {args.paper}: {table.name} on {table.data}\n\n{evaluation}\n- Peak memory so far: {peak_mb} MB\n",
            flush=True,
        )
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
            for suffix in ("json", "html"):
                evaluation.save(args.out / f"{args.paper}-{table.name}-{table.data}.{suffix}")


if __name__ == "__main__":
    main()
