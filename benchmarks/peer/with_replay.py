"""RePlay's SASRec, with its length buckets, and negatives that a batch shares."""

import torch
from replay.data import FeatureHint, FeatureSource, FeatureType
from replay.data.nn import TensorFeatureInfo, TensorFeatureSource, TensorSchema
from replay.nn.loss import CESampled
from replay.nn.sequential import SasRec
from replay.nn.sequential.length_bucket import LengthBucketedQueryEncoder


class Peer:
    every_position = True

    def __init__(self, job, size):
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
        sizes = (job[name] for name in ("dim", "heads", "layers", "window", "dropout"))
        model = SasRec.from_params(TensorSchema([feature]), *sizes)
        model.body.encoder = LengthBucketedQueryEncoder(model.body.encoder, job["bucket"])
        self.model = SasRec(model.body, CESampled(ignore_index=size)) if job["loss"] == "sampled" else model
        self.job, self.size = job, size

    def loss(self, batch):
        is_event, batch = batch[:, :-1] >= 0, torch.where(batch < 0, self.size, batch)
        return self.model(
            {"item_id": batch[:, :-1]},
            is_event,
            positive_labels=batch[:, 1:, None],
            negative_labels=torch.randint(self.size, (self.job["negatives"],)),
            target_padding_mask=is_event[..., None],
        )["loss"]

    def scores(self, histories):
        return self.model({"item_id": torch.where(histories < 0, self.size, histories)}, histories >= 0)["logits"]
