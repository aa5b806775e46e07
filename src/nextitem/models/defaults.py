"""Sizes, regularisation and schedule of a causal network, from the log's statistics."""

from typing import Any

from nextitem.settings import Statistics

DENSE = 100  # targets an item, from which a network can learn more than it can memorise


def causal_defaults(log: Statistics) -> dict[str, Any]:
    def epochs(examples: float, most: int) -> int:
        """About a fixed number of examples, so that time grows slowly with the log."""
        return min(max(round(examples / log.targets), 3), most)

    common = {
        "window": min(max(2 * log.long_history, 20), 200),
        "batch_size": min(max(log.targets // 80, 64), 2560),
        "closing_share": 0.5,
        "skip_seen": not log.revisits,
    }
    if log.revisits:
        return common | {
            "window": min(max(round(1.5 * log.long_history), 20), 100),
            "dim": 96,
            "layers": 1,
            "cosine": 13.0,
            "repeat_head": True,
            "input_dropout": 0.3,
            "dropout": 0.2,
            "item_dropout": 0.15,
            "learning_rate": 2e-3,
            "table_rate": 1.5,
            "epochs": epochs(10e6, 16),
        }
    if log.targets_per_item >= DENSE:
        return common | {
            "dim": 64,
            "layers": 2,
            "negatives": 512,
            "input_dropout": 0.15,
            "dropout": 0.1,
            "learning_rate": 4e-3,
            "weight_decay": 0.02,
            "epochs": epochs(26e6, 40),
        }
    return common | {
        "dim": 64,
        "layers": 2,
        "heads": 1,
        "input_dropout": 0.5,
        "dropout": 0.5,
        "item_dropout": 0.1,
        "learning_rate": 2e-3,
        "table_rate": 3.0,
        "table_memory": 0.999,
        "weight_decay": 0.15,
        "emphasis": 1.5,
        "epochs": epochs(8e6, 40),
    }
