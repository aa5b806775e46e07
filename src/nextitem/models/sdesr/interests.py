"""Long-term preferences and short-term demands, from item vectors that stand newest first."""

import torch
from torch import Tensor, nn

from nextitem.models.sdesr.settings import SDESRSettings
from nextitem.nn.attention import NEVER
from nextitem.nn.capsules import route, squash
from nextitem.nn.dropout import Dropout

_MIXTURE_ITERATIONS = 4
_MIXTURE_VARIANCE = 0.1  # fixed: fitted to a few events, a variance collapses, and rounding then moves the means


class SelectorAttention(nn.Module):
    positions: Tensor

    def __init__(self, settings: SDESRSettings) -> None:
        super().__init__()
        dim, self.heads, self.selects = settings.dim, settings.heads, settings.long_term == "selector"
        self.project = nn.Linear(dim, 3 * dim, bias=False)
        self.pool, self.mix = nn.Linear(dim, settings.preferences, bias=False), nn.Linear(dim, dim)
        self.dropout = Dropout(settings.dropout)
        axes = torch.arange(dim)
        angles = torch.arange(settings.window)[:, None] / 10_000 ** (axes // 2 * 2 / dim)
        self.register_buffer("positions", torch.where(axes % 2 == 0, angles.sin(), angles.cos()), persistent=False)

    def forward(self, vectors: Tensor, is_event: Tensor) -> Tensor:
        """[histories, preferences, dim] from [histories, n, dim]."""
        count, length, dim = vectors.shape
        places = torch.arange(length, device=vectors.device)
        projected = self.project(vectors * dim**0.5 + self.positions[places]).view(count, length, 3, self.heads, -1)
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        matches, is_open = queries @ keys.mT, is_event[:, None, None, :]
        if self.selects:  # a sigmoid is above a half where its argument is above zero
            is_open = is_open & ((matches > 0) | (places[:, None] == places))
            matches = matches * matches.sigmoid()
        shares = torch.where(is_open, matches * (dim // self.heads) ** -0.5, NEVER).softmax(-1)
        states = (shares @ values).transpose(1, 2).flatten(2)
        pooled = torch.where(is_event[..., None], self.pool(states), NEVER).softmax(1).mT @ states
        return self.mix(self.dropout(pooled)) * dim**-0.5


class Mixture(nn.Module):
    """The means of spherical Gaussians, fitted to each history by EM from evenly spaced events."""

    def __init__(self, settings: SDESRSettings) -> None:
        super().__init__()
        self.count = settings.preferences

    def forward(self, vectors: Tensor, is_event: Tensor) -> Tensor:
        dim, present = vectors.shape[2], is_event[..., None].to(vectors.dtype)
        starts = torch.arange(self.count, device=vectors.device) * is_event.sum(1, keepdim=True) // self.count
        means = vectors.gather(1, starts[..., None].expand(-1, -1, dim))  # [histories, count, dim]
        sizes = torch.ones_like(means[:, None, :, 0])
        for _ in range(_MIXTURE_ITERATIONS):
            closeness = vectors @ means.mT - means.square().sum(2)[:, None] / 2
            shares = (sizes.log() + closeness / _MIXTURE_VARIANCE).softmax(2) * present
            sizes = shares.sum(1, keepdim=True) + 1e-3
            means = (shares.mT @ vectors + 1e-3 * means) / sizes.mT
        return means


class DemandCapsules(nn.Module):
    def __init__(self, settings: SDESRSettings) -> None:
        super().__init__()
        self.settings, dim, capsules = settings, settings.dim, settings.capsules
        self.primary = nn.Linear(settings.kernel * dim, dim)
        self.votes = nn.Parameter(torch.randn(settings.longest_run, dim, capsules * dim) * dim**-0.5)
        self.value, self.dropout = nn.Linear(dim, dim), Dropout(settings.dropout)
        if settings.demand_attention:
            self.query, self.key = nn.Linear(dim, dim, bias=False), nn.Linear(dim, dim, bias=False)

    def forward(self, vectors: Tensor, is_event: Tensor) -> Tensor:
        """[histories, capsules, dim] from [histories, longest_run, dim]."""
        settings, (_, length, dim) = self.settings, vectors.shape
        vectors = vectors * (is_event[..., None].to(vectors.dtype) * dim**0.5)
        padded = nn.functional.pad(vectors, (0, 0, 0, settings.kernel - 1))
        windows = torch.cat([padded[:, tap : tap + length] for tap in range(settings.kernel)], 2)
        primary = self.dropout(squash(self.primary(windows)))
        votes = (primary.transpose(0, 1) @ self.votes).transpose(0, 1).unflatten(2, (settings.capsules, dim))
        capsules = route(votes, settings.iterations, mask=is_event)
        if not settings.demand_attention:
            return self.value(capsules)
        shares = (self.key(capsules) * self.query(vectors[:, :1])).sum(2, keepdim=True).softmax(1)
        return self.value(capsules) * shares * settings.capsules  # so that their mean is the attention's output
