"""RePlay's SASRec at its fastest settings. `training_rate.py` runs this with the peer's own Python.

Batches are made before the clock starts, and the loop is plain PyTorch with fused Adam, so only the model is timed.
"""

import json
import sys
import time
from itertools import pairwise

import numpy as np
import torch
from replay.data import FeatureHint, FeatureSource, FeatureType
from replay.data.nn import TensorFeatureInfo, TensorFeatureSource, TensorSchema
from replay.nn.loss import CESampled
from replay.nn.sequential import SasRec
from replay.nn.sequential.length_bucket import LengthBucketedQueryEncoder

job = json.loads(sys.argv[1])
arrays = np.load(job["arrays"])
items, offsets, window = arrays["items"], arrays["offsets"], job["window"]
size = int(items.max()) + 1

feature = TensorFeatureInfo(
    "item_id",
    is_seq=True,
    feature_type=FeatureType.CATEGORICAL,
    embedding_dim=job["dim"],
    padding_value=size,
    cardinality=size,
    feature_hint=FeatureHint.ITEM_ID,
    feature_sources=[TensorFeatureSource(FeatureSource.INTERACTIONS, "item_id")],
)
model = SasRec.from_params(TensorSchema([feature]), job["dim"], job["heads"], job["layers"], window, job["dropout"])
model.body.encoder = LengthBucketedQueryEncoder(model.body.encoder, job["bucket"])
if job["loss"] == "sampled":
    model = SasRec(model.body, CESampled(ignore_index=size))
optimizer = torch.optim.Adam(model.parameters(), fused=True)

padded = torch.full((len(offsets) - 1, window + 1), size)
for row, (start, stop) in enumerate(pairwise(offsets)):
    newest = items[max(start, stop - window - 1) : stop]
    padded[row, -len(newest) :] = torch.from_numpy(newest)
batches = padded[torch.randperm(len(padded))].split(job["batch"])


def step(batch):
    inputs, labels = batch[:, :-1], batch[:, 1:, None]
    is_target = (inputs != size)[..., None]
    loss = model(
        {"item_id": inputs},
        inputs != size,
        positive_labels=labels,
        negative_labels=torch.randint(size, (job["negatives"],)),
        target_padding_mask=is_target,
    )["loss"]
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return int(is_target.sum())


step(batches[0])
started, targets, steps = time.perf_counter(), 0, 0
while time.perf_counter() - started < job["seconds"]:
    steps += 1
    targets += step(batches[steps % len(batches)])
print(targets / (time.perf_counter() - started))
