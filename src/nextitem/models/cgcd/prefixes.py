"""Training steps that hold whole sequences, with each prefix as a span of its own."""

from dataclasses import dataclass

import numpy as np

from nextitem.data.batch import newest_rows
from nextitem.data.sequences import Sequences, expand_spans, offsets_of
from nextitem.data.stream import Epoch, NextItemStream, Step


@dataclass(frozen=True, eq=False)
class PrefixStream:
    """A sequence's prefixes share their items, so a step has far fewer distinct ones than with prefixes at random."""

    causal: NextItemStream

    def epoch(self, random: np.random.Generator) -> Epoch:
        epoch = self.causal.epoch(random)

        def step(number: int) -> Step[np.ndarray]:
            rows, targets, weights = epoch.step(number)
            lengths = rows.positions.ravel()[rows.ends] + 1
            items = rows.items.ravel()[expand_spans(rows.ends + 1 - lengths, lengths)]
            prefixes = Sequences(items, offsets_of(lengths), rows.users)
            return Step(newest_rows(prefixes, self.causal.window), targets, weights)

        return Epoch(epoch.steps, step)
