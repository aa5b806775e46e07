"""The first stage."""

import numpy as np
import torch
from torch import Tensor

from nextitem.data.training_data import Context
from nextitem.models.auto.content import ALIKE, Content
from nextitem.models.auto.settings import AutoSettings
from nextitem.models.dconvsa import DConvSABlock, DConvSASettings
from nextitem.nn.causal import AttentionBlock, CausalNetwork

# A borrowed vector also borrows its lenders' popularity, which a new item has yet to earn.
_DOUBT = 1.5


class AutoNetwork(CausalNetwork):
    Settings = AutoSettings

    borrowers: Tensor  # items with no events, whose vectors are a mean of those of items with like text
    lenders: Tensor  # [borrowers, ALIKE]
    shares: Tensor  # [borrowers, ALIKE]

    def __init__(self, settings: AutoSettings, context: Context) -> None:
        shape = settings.model_dump(include={"dim", "heads", "dropout"})
        blocks = [
            DConvSABlock(DConvSASettings(taps=settings.taps, **shape)) if settings.taps else AttentionBlock(**shape)
            for _ in range(settings.layers)
        ]
        super().__init__(settings, context, blocks)
        self.register_buffer("borrowers", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("lenders", torch.zeros(0, ALIKE, dtype=torch.int64))
        self.register_buffer("shares", torch.zeros(0, ALIKE))

    def lend_vectors(self, content: Content) -> None:
        borrowers = np.flatnonzero((self.counts.cpu().numpy() == 0) & content.likeness.any(1))
        weights = content.likeness[borrowers].reshape(-1, ALIKE) ** 2
        arrays = borrowers, np.maximum(content.alike[borrowers], 0).reshape(-1, ALIKE), weights
        self.borrowers, lenders, shares = (torch.from_numpy(array).to(self.counts.device) for array in arrays)
        self.lenders, self.shares = lenders.long(), shares / shares.sum(1, keepdim=True)

    @torch.no_grad()
    def freeze(self) -> None:
        super().freeze()
        if len(self.borrowers):
            for vectors in (self.items.weight, self.catalogue.T):
                lent = torch.nn.functional.embedding_bag(
                    self.lenders, vectors, mode="sum", per_sample_weights=self.shares
                )
                vectors[self.borrowers] = lent

    def doubts(self) -> Tensor:
        return super().doubts().index_fill_(0, self.borrowers, _DOUBT)
