"""Why a model put an item on a list, found by asking it again without each item of the history."""

import numpy as np

from nextitem.data.batch import Batch
from nextitem.data.catalogue import Catalogue
from nextitem.models.scorer import Scorer
from nextitem.results import Cause, Reasons

MOST_TRIED = 20
MOST_NAMED = 3


def explain(scorer: Scorer, batch: Batch, items: np.ndarray, catalogue: Catalogue) -> list[Reasons]:
    """The reasons for each of `items`, after the batch's one history."""
    if not len(items):
        return []
    history = batch.histories.items
    tried = list(dict.fromkeys(history[::-1].tolist()))[:MOST_TRIED]
    if len(tried) == 1:
        scores = scorer.score(batch)[0]
        # Nothing would be left to score from, so the item is credited with the lead over a typical score.
        effects = (scores[items] - np.median(scores))[None]
    else:
        copies = batch.histories.take(np.zeros(len(tried), np.int64))
        shortened, _ = copies.select(copies.items != np.repeat(tried, len(history)))
        effects = scorer.score(batch, items) - scorer.score(
            Batch(shortened, batch.exclude_seen, batch.diversity), items
        )
    reasons = []
    for column, signals in zip(effects.T, scorer.signals(batch, items), strict=True):
        causes = [
            Cause(catalogue.ids.as_list[tried[row]], float(column[row]), catalogue.title(tried[row]))
            for row in np.argsort(-column, kind="stable")[:MOST_NAMED]
            if column[row] > 0
        ]
        reasons.append(Reasons(causes, dict(sorted(signals.items(), key=lambda signal: -signal[1]))))
    return reasons
