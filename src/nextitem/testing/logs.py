"""Small simulated logs with a known answer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from nextitem.data.ids import Id
from nextitem.models import find
from nextitem.recommender import Recommender
from nextitem.results import Recommendation
from nextitem.training.api import train

RING = 40
QUICK = {"dim": 16, "window": 6, "epochs": 6, "batch_size": 128, "learning_rate": 0.02, "ranker_epochs": 2}


def table(*histories: str, by: str = "session") -> pl.DataFrame:
    """Histories written as `a b c`."""
    rows = [(number, item) for number, history in enumerate(histories) for item in history.split()]
    return pl.DataFrame(rows, [by, "item"], orient="row")


def ring_walks(count: int = 400, seed: int = 0, by: str = "session", noise: float = 0.1) -> pl.DataFrame:
    """Item i is nearly always followed by item i + 1."""
    random = np.random.default_rng(seed)
    histories = []
    for _ in range(count):
        steps = np.where(random.random(random.integers(2, 9)) < noise, random.integers(RING), 1)
        histories.append(" ".join(f"i{item % RING}" for item in random.integers(RING) + np.cumsum(steps)))
    return table(*histories, by=by)


def ring_items() -> pl.DataFrame:
    """Neighbours on the ring share words and tags."""
    words = ["".join(chr(97 + digit) for digit in divmod(item, 26)) + "ware" for item in range(RING)]
    return pl.DataFrame(
        {
            "item": [f"i{item}" for item in range(RING)],
            "title": [" ".join(words[(item + step) % RING] for step in range(6)) for item in range(RING)],
            "tags": [[f"t{item // 2}", f"u{(item + 1) % RING // 2}"] for item in range(RING)],
        }
    )


def quick_settings(model: str, **changes: Any) -> dict[str, Any]:
    fields = find(model).Settings.model_fields
    return {name: value for name, value in QUICK.items() if name in fields} | changes


def quick(model: str, log: Any = None, seed: int = 0, items: Any = None, **changes: Any) -> Recommender:
    """A model trained in about a second."""
    if log is None:
        log, items = ring_walks(), ring_items()
    return train(log, model, items=items, seed=seed, settings=quick_settings(model, **changes), device="cpu")


def ids(results: Iterable[Recommendation]) -> list[Id]:
    return [result.item for result in results]
