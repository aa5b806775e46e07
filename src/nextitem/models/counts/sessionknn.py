"""STAN (Garg et al., 2019): neighbouring sessions vote, more so when recent, and for items near the shared one."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from nextitem.data.sequences import Sequences
from nextitem.jit import kernel
from nextitem.models.counts.model import CountModel
from nextitem.models.counts.neighbours import Found, Search, find_neighbours, room_for
from nextitem.models.counts.occurrences import Occurrences, events_around
from nextitem.settings import Between, Settings, Statistics, Times


class SessionKNNSettings(Settings):
    search: ClassVar = {
        "decay": Between(0.2, 1),
        "neighbours": Times(0.2, 4),
        "recency": Between(0, 6),
        "fade": Between(0.4, 1),
    }

    window: int = Field(20, ge=1, le=1000, description="Newest events of a history that count")
    decay: float = Field(0.6, ge=0, le=1, description="Weight of a history's event, as a share of the next one's")
    sample: int = Field(1000, ge=1, description="Newest occurrences looked at for each of those items")
    neighbours: int = Field(500, ge=1, description="Sessions that vote")
    recency: float = Field(1.5, ge=0, le=50, description="The oldest session weighs exp(-recency), the newest 1")
    reach: int = Field(20, ge=1, le=1000, description="Most events between the shared item and one that gets a vote")
    fade: float = Field(0.8, gt=0, le=1, description="What is left of a vote for each event further from it")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return {"recency": 0.0, "decay": 0.8} if log.by_user else {}


class SessionKNN(CountModel):
    Settings = SessionKNNSettings

    @cached_property
    def occurrences(self) -> Occurrences:
        return Occurrences.of(self.context.recent, self.context.items)

    def add_evidence(self, histories: Sequences, scores: np.ndarray) -> None:
        search = Search(*(getattr(self.settings, name) for name in Search._fields))
        votes = self.settings.fade ** np.arange(self.settings.reach + 1)
        log = self.occurrences
        _vote(histories.items, histories.offsets, log, search, room_for(search, log), votes, scores)


@kernel
def _vote(
    items: np.ndarray,
    offsets: np.ndarray,
    log: Occurrences,
    search: Search,
    found: Found,
    votes: np.ndarray,
    scores: np.ndarray,
) -> None:
    reach = len(votes) - 1
    for query in range(len(scores)):
        for slot in range(find_neighbours(items[offsets[query] : offsets[query + 1]], log, search, found)):
            anchor = found.anchors[slot]
            for event in range(*events_around(log, anchor, reach)):
                scores[query, log.items[event]] += found.similarities[slot] * votes[abs(event - anchor)]
