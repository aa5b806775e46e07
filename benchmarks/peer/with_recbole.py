"""RecBole's sequential models, with the full softmax that they default to."""

from importlib import import_module
from types import SimpleNamespace

import torch


class Peer:
    every_position = False

    def __init__(self, job, size):
        config = {
            "USER_ID_FIELD": "session",
            "ITEM_ID_FIELD": "item",
            "LIST_SUFFIX": "_list",
            "ITEM_LIST_LENGTH_FIELD": "length",
            "NEG_PREFIX": "neg_",
            "MAX_ITEM_LIST_LENGTH": job["window"],
            "device": torch.device("cpu"),
            "loss_type": "CE",
            "step": 1,
            "hidden_act": "gelu",
            "layer_norm_eps": 1e-12,
            "initializer_range": 0.02,
            "n_layers": job.get("layers", 1),
            "n_heads": job.get("heads", 1),
            "dropout_probs": [job.get("dropout", 0)] * 2,
            **dict.fromkeys(["embedding_size", "hidden_size", "inner_size"], job["dim"]),
            **dict.fromkeys(["hidden_dropout_prob", "attn_dropout_prob"], job.get("dropout", 0)),
        }
        kind = getattr(import_module(f"recbole.model.sequential_recommender.{job['model'].lower()}"), job["model"])
        self.model = kind(config, SimpleNamespace(num=lambda field: size + 1))

    def loss(self, batch):
        return self.model.calculate_loss(_padded_on_the_right(batch[:, :-1]) | {"item": batch[:, -1] + 1})

    def scores(self, histories):
        return self.model.full_sort_predict(_padded_on_the_right(histories))[:, 1:]


def _padded_on_the_right(histories):
    """Index 0 is its padding."""
    width, lengths = histories.shape[1], (histories >= 0).sum(1)
    return {"item_list": histories.gather(1, (torch.arange(width) - lengths[:, None]) % width) + 1, "length": lengths}
