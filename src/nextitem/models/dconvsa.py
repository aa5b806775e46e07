"""DConvSA: dynamic convolution beside self-attention, plus a vector for each user (Zheng and Chen)."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.data.training_data import Context
from nextitem.models.defaults import causal_defaults
from nextitem.nn.attention import attend, feed_forward, normalise, passing
from nextitem.nn.causal import CausalNetwork, DynamicConvolution
from nextitem.nn.dropout import Dropout
from nextitem.nn.network import Encoded
from nextitem.nn.tables import Table
from nextitem.settings import PLAIN_TRAINING, AttentionSettings, Statistics


class DConvSASettings(AttentionSettings):
    search: ClassVar = {**AttentionSettings.search, "taps": [2, 3, 4, 5], "user": [False, True]}

    presets: ClassVar = {
        "paper": PLAIN_TRAINING
        | {"dim": 64, "layers": 2, "loss": "bce", "negatives": 4, "weight_decay": 1e-6, "epochs": 200, "patience": 4}
    }

    branches: Literal["both", "convolution", "attention"] = Field("both", description="Which branches a block has")
    taps: int = Field(3, ge=1, le=64, description="Width of the convolutions, k")
    kernel_per_head: bool = Field(False, description="One dynamic kernel a head, not one for all channels")
    user: bool = Field(True, description="Add a known user's own vector to the interest")
    stranger_share: float = Field(0.5, ge=0, lt=1, description="Share of training targets predicted without it")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        # Where no item recurs, a user's vector mostly memorises items that will never be asked for again.
        return causal_defaults(log) | {"user": log.revisits}

    @classmethod
    def preset(cls, name: str, log: Statistics) -> Mapping[str, Any]:
        # The paper sets these for each data set: one way for long histories, and another for short ones.
        long = {"window": 200, "taps": 3, "dropout": 0.2, "input_dropout": 0.2}
        short = {"window": 50, "taps": 2, "dropout": 0.5, "input_dropout": 0.5}
        return {**super().preset(name, log), "user": True, **(long if log.long_history > 100 else short)}


class DConvSABlock(nn.Module):
    def __init__(self, settings: DConvSASettings) -> None:
        super().__init__()
        dim, self.heads = settings.dim, settings.heads
        self.query, self.value = nn.Linear(dim, dim, bias=False), passing(dim)
        self.attends, self.convolves = settings.branches != "convolution", settings.branches != "attention"
        if self.attends:
            self.key, self.mix = nn.Linear(dim, dim, bias=False), passing(dim)
        if self.convolves:
            self.convolution = DynamicConvolution(dim, settings.taps, self.heads if settings.kernel_per_head else 1)
        self.feed_forward = feed_forward(dim * (self.attends + self.convolves), dim, dim)
        self.dropout = Dropout(settings.dropout)

    def forward(self, states: Tensor, bias: Tensor, positions: Tensor) -> Tensor:
        inputs = normalise(states)
        queries, values = self.query(inputs), self.value(inputs)
        branches = []
        if self.attends:
            attended = attend(queries, self.key(inputs), values, bias, self.heads)
            branches.append(self.dropout(self.mix(attended), states))
        if self.convolves:
            branches.append(self.dropout(self.convolution(inputs, queries, values, positions), states))
        mean = torch.lerp(branches[0], branches[-1], 0.5)
        return self.dropout(self.feed_forward(normalise(torch.cat(branches, -1))), mean)


class DConvSA(CausalNetwork):
    Settings = DConvSASettings

    def __init__(self, settings: DConvSASettings, context: Context) -> None:
        super().__init__(settings, context, [DConvSABlock(settings) for _ in range(settings.layers)])
        self.stranger_share = settings.stranger_share
        # From zero, so that a user who has no targets to learn from is served as a stranger.
        self.users = Table(context.users, settings.dim, std=0) if settings.user and context.users else None

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        interest, states = super().encode(rows)
        if self.users is not None:
            is_known = rows.users >= 0
            if self.training:
                is_known &= torch.rand(is_known.shape, device=is_known.device) >= self.stranger_share
            interest = interest + self.users(rows.users.clamp(min=0)) * is_known[:, None].to(interest.dtype)
        return Encoded(interest, states)
