"""Sizes, regularisation and schedule of a causal network, from the log's statistics."""

from typing import Any

from nextitem.settings import Statistics


def causal_defaults(log: Statistics) -> dict[str, Any]:
    window = min(max(2 * log.long_history, 20), 200)
    dense = log.targets_per_item > 100
    common = {"window": window, "batch_size": min(max(log.targets // 80, 64), 2560)}
    if log.revisits:
        return common | {
            "dim": 96,
            "layers": 1,
            "cosine": 12.0,
            "repeat_head": True,
            "input_dropout": 0.3,
            "dropout": 0.2,
            "item_dropout": 0.15,
            "learning_rate": 4e-3,
            "epochs": 10,
        }
    dropout = 0.1 if dense else 0.5
    return common | {"dropout": dropout, "input_dropout": dropout, "epochs": 30, "negatives": 512 if dense else 1024}
