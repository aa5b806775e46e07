"""RecBole's SR-GNN, in targets a second. `session_graphs_rate.py` runs this with the peer's own Python.

Batches are made before the clock starts, and the loop is plain PyTorch with fused Adam, so only the model is timed.
"""

import json
import sys
import time
from types import SimpleNamespace

import numpy as np
import torch
from recbole.model.sequential_recommender.srgnn import SRGNN

job = json.loads(sys.argv[1])
arrays = np.load(job["arrays"])
items, offsets, window = arrays["items"].astype(np.int64) + 1, arrays["offsets"], job["window"]  # 0 is its padding

config = {
    "USER_ID_FIELD": "session",
    "ITEM_ID_FIELD": "item",
    "LIST_SUFFIX": "_list",
    "ITEM_LIST_LENGTH_FIELD": "length",
    "NEG_PREFIX": "neg_",
    "MAX_ITEM_LIST_LENGTH": window,
    "device": torch.device("cpu"),
    "embedding_size": job["dim"],
    "step": 1,
    "loss_type": "CE",
}
model = SRGNN(config, SimpleNamespace(num=lambda field: int(items.max()) + 1))
optimizer = torch.optim.Adam(model.parameters(), fused=True)

ages = np.arange(len(items)) - np.repeat(offsets[:-1], np.diff(offsets))
targets = np.random.default_rng(0).permutation(np.flatnonzero(ages))[: 50 * job["batch_size"]]
lengths, places = np.minimum(ages[targets], window), np.arange(window)
events = np.minimum((targets - lengths)[:, None] + places, len(items) - 1)
columns = {"item_list": items[events] * (places < lengths[:, None]), "length": lengths, "item": items[targets]}
parts = [torch.from_numpy(column).split(job["batch_size"]) for column in columns.values()]
batches = [dict(zip(columns, batch, strict=True)) for batch in zip(*parts, strict=True)]


def step(batch):
    optimizer.zero_grad()
    model.calculate_loss(batch).backward()
    optimizer.step()
    return len(batch["item"])


step(batches[0])
started, done, steps = time.perf_counter(), 0, 0
while time.perf_counter() - started < job["seconds"]:
    steps += 1
    done += step(batches[steps % len(batches)])
print(done / (time.perf_counter() - started))
