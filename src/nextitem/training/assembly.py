"""The steps before and after a fit, which training and updating share."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from nextitem.data.catalogue import Catalogue
from nextitem.data.log import Log
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import TrainingData
from nextitem.metrics import METRICS, gains
from nextitem.models.scorer import Scorer
from nextitem.progress import note
from nextitem.recommender import Info, Recommender

REPORTED_K = 10
HISTORIES_TRIED, _LONGEST_TRIED = 200, 200


def gather(
    log: Log, items: Any, reads_item_table: bool, before: Catalogue | None = None
) -> tuple[Catalogue, TrainingData, list[str]]:
    """The catalogue, the training data and notes. Items with no events join only a model that reads their text."""
    data = TrainingData(log.sequences, len(log.item_ids), len(log.user_ids or ()), log.by_user)
    if items is None:
        if before is None or before.titles is None or before.tags is None:
            return Catalogue(log.item_ids), data, []
        more = data.items - len(before)
        notes = [f"{more:,} new items have no title, text or tags. Pass the item table with --items."] if more else []
        return Catalogue(log.item_ids, before.titles + [None] * more, before.tags + [[]] * more), data, notes
    from nextitem.data.content import content_of
    from nextitem.data.items import read_items

    joined = read_items(items).join(log.item_ids)
    table, notes = joined.table, []
    if before is not None and before.titles and before.tags:
        # An item that has left the table keeps what the model knew of it.
        titles = [new or old for new, old in zip(table.titles, before.titles, strict=False)] + table.titles[
            len(before) :
        ]
        tags = [new or old for new, old in zip(table.tags, before.tags, strict=False)] + table.tags[len(before) :]
        table = replace(table, titles=titles, tags=tags)
    if joined.missing:
        notes.append(f"The item table lacks {joined.missing:,} of the {data.items:,} logged items.")
    if joined.unlogged:
        fate = "they are ranked by their text" if reads_item_table else "this model cannot recommend them"
        notes.append(f"{joined.unlogged:,} items of the item table have no events; {fate}.")
    if not reads_item_table:
        return Catalogue(log.item_ids, table.titles[: data.items], table.tags[: data.items]), data, notes
    data = replace(data, items=len(table.ids), table=table, content=content_of(table))
    return Catalogue(table.ids, table.titles, table.tags), data, notes


def quality_report(ranks: dict[str, np.ndarray], curve: list[tuple[int, float]]) -> dict[str, Any]:
    """`Info.held_out`, from each model's ranks of the same targets."""
    quality = {
        name: {metric: float(gains(metric, own, REPORTED_K).mean()) for metric in METRICS}
        for name, own in ranks.items()
    }
    return {"cases": len(next(iter(ranks.values()))), "k": REPORTED_K, "quality": quality, "curve": [*map(list, curve)]}


def assemble(info: Info, catalogue: Catalogue, scorer: Scorer, log: Log, data: TrainingData) -> Recommender:
    scorer.build_index(_some_histories(data.context.recent))
    for sentence in info.notes:
        note(sentence)
    info = replace(info, trained_at=datetime.now(UTC).isoformat(timespec="seconds"))
    recent_ids = log.sequence_ids.gather(np.unique(log.sequences.owners[data.is_recent]))
    return Recommender(info, catalogue, scorer, data.counts, data.context.recent, recent_ids, log.user_ids)


def _some_histories(recent: Sequences) -> Sequences:
    """Evenly spaced prefixes of the stored sequences."""
    events = np.arange(len(recent.items))[:: len(recent.items) // HISTORIES_TRIED + 1]
    owners = np.searchsorted(recent.offsets, events, "right") - 1
    return recent.spans(owners, np.maximum(recent.offsets[owners], events - _LONGEST_TRIED), events + 1)
