"""Time and peak memory from a simulated CSV log to training-ready sequences.

    python benchmarks/reading.py --rows 10000000 100000000

Each log is written to a temporary folder, read by a fresh process, and deleted. One JSON line is printed for each.
"""

import argparse
import json
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

ITEMS = 1_000_000
ROWS_A_PIECE = 5_000_000
STYLES = {
    "numeric": "integer ids and epoch seconds",
    "text": "32-character session ids, text item ids and ISO times",
}


def write_log(path: Path, rows: int, style: str) -> None:
    """Session, user, item and time, in time order. Each piece is twelve later weeks with new visitors."""
    import polars as pl

    from nextitem.data.shop import simulate_shop

    with path.open("wb") as file:
        for piece, start in enumerate(range(0, rows, ROWS_A_PIECE)):
            count = min(ROWS_A_PIECE, rows - start)
            events = simulate_shop(count // 5 + count // 100 + 100, min(ITEMS, rows // 10), piece)[0].head(count)
            events = events.with_columns(
                pl.col("session_id", "user_id") + start, pl.col("timestamp") + pl.duration(weeks=12 * piece)
            )
            if style == "numeric":
                events = events.with_columns(
                    pl.col("item_id").str.strip_prefix("sku-").cast(pl.Int64), pl.col("timestamp").dt.epoch("s")
                )
            else:
                halves = [pl.col("session_id").hash(seed).cast(pl.String).str.zfill(16).str.tail(16) for seed in (1, 2)]
                events = events.with_columns(session_id=pl.concat_str(halves))
            events.write_csv(file, include_header=piece == 0, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def measure(path: Path) -> dict[str, Any]:
    started = time.perf_counter()
    import nextitem

    log = nextitem.read(path)
    seconds = time.perf_counter() - started
    # Not getrusage: its peak carries over from the parent process.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {
        "seconds": round(seconds, 1),
        "peak_mb": peak and int(peak[1]) // 1024,
        "file_mb": path.stat().st_size // 2**20,
        "events": len(log),
        "sessions": len(log.sequences),
        "items": len(log.item_ids),
    }


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000])
    parser.add_argument("--style", choices=STYLES, nargs="+", default=list(STYLES), help=str(STYLES))
    arguments = parser.parse_args()
    for rows in arguments.rows:
        for style in arguments.style:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "log.csv")
                in_fresh_process(write_log, path, rows, style)
                print(json.dumps({"rows": rows, "style": style, **in_fresh_process(measure, path)}), flush=True)


if __name__ == "__main__":
    main()
