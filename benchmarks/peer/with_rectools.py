"""RecTools' SASRec, with its own losses. It draws negatives for each position."""

import logging

import numpy as np
import pandas as pd
import torch
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.item_net import IdEmbeddingsItemNet


class Peer:
    every_position = True

    def __init__(self, job, size):
        logging.disable(logging.WARNING)
        recommender = SASRecModel(
            n_factors=job["dim"],
            n_blocks=job["layers"],
            n_heads=job["heads"],
            session_max_len=job["window"],
            dropout_rate=job["dropout"],
            loss=job["loss"],
            n_negatives=job["negatives"],
            item_net_block_types=(IdEmbeddingsItemNet,),
        )
        # Only sizes the model: each item is one user's, twice. Index 0 is its padding.
        every_item = np.arange(size).repeat(2)
        events = {"user_id": every_item, "item_id": every_item, "weight": 1.0, "datetime": pd.Timestamp(0)}
        recommender._build_model_from_dataset(Dataset.construct(pd.DataFrame(events)))
        self.model, self.job, self.size = recommender.lightning_model, job, size
        self.model.on_train_start()

    def loss(self, batch):
        inputs = batch[:, :-1] + 1
        labels, negatives = (batch[:, 1:] + 1) * (inputs > 0), (*inputs.shape, self.job["negatives"])
        logits = self.model.get_batch_logits(
            {"x": inputs, "y": labels, "negatives": torch.randint(self.size, negatives) + 1}
        )
        return self.model.loss_calculator(logits, labels, (inputs > 0).float())

    def scores(self, histories):
        network = self.model.torch_model
        vectors = network.item_model.get_all_embeddings()
        return network.encode_sessions({"x": histories + 1}, vectors)[:, -1] @ vectors[1:].T
