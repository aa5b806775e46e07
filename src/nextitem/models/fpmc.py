"""FPMC: a factorised Markov chain, plus a factorised preference for a known user (Rendle et al., 2010)."""

from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from nextitem.data.batch import Rows
from nextitem.data.training_data import Context
from nextitem.models.sessions import SESSION_PAPER, SessionSettings
from nextitem.nn.network import Encoded, Network
from nextitem.nn.spans import newest
from nextitem.nn.tables import Table
from nextitem.settings import Statistics


class FPMCSettings(SessionSettings):
    presets: ClassVar = {"paper": SESSION_PAPER | {"loss": "bpr", "negatives": 1, "schedule": "constant", "epochs": 12}}

    dim: int = Field(96, ge=2, le=4096, description="Width of an item's vector; with users, each term has half")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        # The repeat head reads the whole history, and a Markov chain only its last item.
        return super().suited_to(log) | {"repeat_head": False}


class FPMC(Network):
    """⟨V_l, V_il⟩ + ⟨V_u, V_iu⟩ is one dot product, of [V_l ‖ V_u] with an item's [V_il ‖ V_iu]."""

    Settings = FPMCSettings
    every_position = True

    def __init__(self, settings: FPMCSettings, context: Context) -> None:
        super().__init__(settings, context)
        user_dim = settings.dim // 2 if context.users else 0
        self.last_items = Table(context.items, settings.dim - user_dim, settings.init_std)
        self.users = Table(context.users, user_dim, std=0) if user_dim else None

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        states = self.input_dropout(self.last_items(rows.items))
        queries = newest(states, rows)
        if self.users is not None:
            own = self.users(rows.users.clamp(min=0)) * (rows.users >= 0)[:, None].to(queries.dtype)
            queries = torch.cat([queries, own], 1)
            states = torch.nn.functional.pad(states, (0, own.shape[1]))
        return Encoded(queries, states)
