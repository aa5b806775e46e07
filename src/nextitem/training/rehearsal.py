"""What a network trains on in an update: the new events, among a fresh sample of the old ones each epoch."""

from dataclasses import dataclass, replace

import numpy as np

from nextitem.data.sequences import expand_spans
from nextitem.data.stream import Epoch
from nextitem.data.training_data import TrainingData
from nextitem.nn.network import Network

_OLD_FOR_EACH_NEW = 5.0
_FEWEST_OLD = 200
_NEWEST_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Rehearsal:
    network: Network
    data: TrainingData
    weights: np.ndarray | None = None

    def epoch(self, random: np.random.Generator) -> Epoch:
        sequences, is_new = self.data.sequences, self.data.is_new
        assert is_new is not None
        starts, stops = sequences.offsets[:-1].copy(), sequences.offsets[1:]
        new_events = np.flatnonzero(is_new)
        continued, firsts = np.unique(sequences.owners[new_events], return_index=True)
        starts[continued] = np.maximum(starts[continued], new_events[firsts] - self.network.settings.window)

        others = np.setdiff1d(np.unique(sequences.owners[sequences.is_target()]), continued)
        # A race that the newer sequences tend to win. Users' whole histories have no such order.
        age = 1 if self.data.by_user else _NEWEST_SHARE + 1 - others / len(sequences)
        others = others[np.argsort(random.exponential(size=len(others)) * age)]
        enough = np.searchsorted(
            np.cumsum(sequences.lengths[others]), max(_OLD_FOR_EACH_NEW * len(new_events), _FEWEST_OLD)
        )
        chosen = np.concatenate([continued, others[: enough + 1]])
        events = expand_spans(starts[chosen], (stops - starts)[chosen])
        part = replace(
            self.data, sequences=sequences.spans(chosen, starts[chosen], stops[chosen]), is_new=is_new[events]
        )
        return self.network.stream(part, None if self.weights is None else self.weights[events]).epoch(random)
