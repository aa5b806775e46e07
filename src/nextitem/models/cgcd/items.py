"""From embeddings to item vectors: factors, a graph convolution for each, and capsules."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from nextitem.models.cgcd.settings import CGCDSettings
from nextitem.nn.capsules import route
from nextitem.nn.network import unit

SQUASH_CONSTANT = 0.5


class Factoring(nn.Module):
    """z_k = tanh(W_kᵀx) + b_k, at unit length."""

    def __init__(self, dim: int, factors: int) -> None:
        super().__init__()
        self.factors = factors
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(dim, dim)))
        self.bias = nn.Parameter(torch.zeros(dim))

    def forward(self, embeddings: Tensor) -> Tensor:
        """[items, dim], factor after factor."""
        return unit(((embeddings @ self.weight).tanh() + self.bias).unflatten(1, (self.factors, -1))).flatten(1)


class Fusion(nn.Module):
    """The mean of the graph convolution's layers, routed from K low capsules to K high ones."""

    def __init__(self, settings: CGCDSettings) -> None:
        super().__init__()
        factors, self.routing = settings.factors, settings.routing
        size = settings.dim // factors
        # Both start by passing each factor on unchanged. Routing first shares a low capsule out in K parts.
        self.convolutions = nn.Parameter(torch.eye(size).repeat(settings.layers, factors, 1, 1))
        self.votes = None  # [low, size, high · size]
        if factors > 1:
            self.votes = nn.Parameter(factors * torch.eye(settings.dim).view(factors, size, -1))

    def forward(self, propagated: Sequence[Tensor]) -> Tensor:
        """[items, dim] from the rows of Z, PZ, P²Z...

        The convolution is linear, so X⁽ˡ⁾ = PˡZ·W⁽⁰⁾…W⁽ˡ⁻¹⁾ and the weights need never meet a neighbour.
        """
        factors = self.convolutions.shape[1]
        layers = [layer.unflatten(1, (factors, -1)).transpose(0, 1) for layer in propagated]  # [factors, items, size]
        total, weights = layers[0], None
        for layer, convolution in zip(layers[1:], self.convolutions, strict=True):
            weights = convolution if weights is None else weights @ convolution
            total = torch.baddbmm(total, layer, weights)
        low = total / len(layers)
        if self.votes is None:
            return low[0]
        votes = (low @ self.votes).unflatten(2, (factors, -1)).transpose(0, 1)  # [items, low, high, size]
        return route(votes, self.routing, SQUASH_CONSTANT).flatten(1)
