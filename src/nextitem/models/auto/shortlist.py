"""The items that the ranker reorders, with their features. They depend on the history and `exclude_seen` alone."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextitem.data.batch import Batch
from nextitem.data.training_data import Context
from nextitem.jit import kernel
from nextitem.models.auto import features
from nextitem.models.auto.counts import Counts
from nextitem.models.auto.features import ALL_FLOORS, EVENTS_READ, FADES, NETWORK, POPULARITY, VOTE_REACH
from nextitem.models.auto.settings import AutoSettings
from nextitem.models.counts.neighbours import Found, Search, find_neighbours, room_for
from nextitem.models.counts.occurrences import Occurrences, events_around
from nextitem.ranking import NO_ITEM, Scored, offer, sort_heap

_FREE, _SEEN = -1, -2


class Shortlists(NamedTuple):
    items: np.ndarray  # [queries, shortlist] NO_ITEM where the catalogue runs out
    features: np.ndarray  # [queries, shortlist, features] as the ranker reads them


class _Room(NamedTuple):
    """Working arrays, left as they were found after each query."""

    slots: np.ndarray  # [catalogue] an item's place on the shortlist, or _FREE or _SEEN
    votes: np.ndarray  # [catalogue]
    profile: np.ndarray  # [terms, EVENTS_READ]
    found: Found


class Shortlister:
    def __init__(self, settings: AutoSettings, context: Context, counts: Counts) -> None:
        self.settings, self.counts = settings, counts
        self.occurrences = Occurrences.of(context.recent, context.items)
        # Users' whole histories stand in no order that says which is recent.
        self.search = Search(EVENTS_READ, 0.75, 300, 200, 0.0 if context.by_user else 1.0)
        self.own = threading.local()

    def __call__(self, batch: Batch, scores: np.ndarray) -> Shortlists:
        """From the first stage's [queries, catalogue] scores."""
        return self.around(batch, Scored(scores), lambda items: np.take_along_axis(scores, items, 1))

    def around(self, batch: Batch, leaders: Scored, scores_of: Callable[[np.ndarray], np.ndarray]) -> Shortlists:
        """From the first stage's best items, and a way to score whichever others the counts propose."""
        histories, seen = batch.histories, batch.seen()
        best = leaders.best(min(self.settings.shortlist, len(self.counts.traits)), seen).items
        lists = Shortlists(np.full_like(best, NO_ITEM), np.zeros((*best.shape, len(ALL_FLOORS)), np.float32))
        reserved = best.shape[1] // 2 if self.settings.count_candidates else best.shape[1]
        inputs = (histories.items, histories.offsets, seen.items, seen.offsets, best, reserved)
        _fill(*inputs, self.counts, self.occurrences, self.search, self._room(), lists)
        _finish(scores_of(lists.items), lists)
        np.log(lists.features, out=lists.features)
        return lists

    def _room(self) -> _Room:
        if not hasattr(self.own, "room"):
            size, terms = len(self.counts.traits), int(self.counts.content.terms.max(initial=0)) + 1
            self.own.room = _Room(
                np.full(size, _FREE, np.int32),
                np.zeros(size, np.float32),
                np.zeros((terms, EVENTS_READ), np.float32),
                room_for(self.search, self.occurrences),
            )
        return self.own.room


@kernel
def _fill(
    items: np.ndarray,
    offsets: np.ndarray,
    seen: np.ndarray,
    seen_offsets: np.ndarray,
    best: np.ndarray,
    reserved: int,
    counts: Counts,
    log: Occurrences,
    search: Search,
    room: _Room,
    lists: Shortlists,
) -> None:
    slots, pairs, size = room.slots, counts.pairs, best.shape[1]
    for query in range(len(best)):
        history, chosen, out = items[offsets[query] : offsets[query + 1]], lists.items[query], lists.features[query]
        for event in range(seen_offsets[query], seen_offsets[query + 1]):
            slots[seen[event]] = _SEEN
        neighbours = find_neighbours(history, log, search, room.found)

        last = history[-1]
        count = _propose(best[query], reserved, chosen, 0, slots)
        count = _propose(history[-size // 8 :][::-1].copy(), size // 8, chosen, count, slots)
        count = _propose(pairs.partners[pairs.starts[last] : pairs.starts[last + 1]], size // 6, chosen, count, slots)
        count = _propose(counts.content.alike[last], size // 10, chosen, count, slots)
        count = _propose(_most_voted(log, neighbours, room, size // 2), size // 2, chosen, count, slots)
        count = _propose(best[query], size, chosen, count, slots)

        if count:
            for slot in range(count):
                out[slot, NETWORK + 1] = size
                for trait in range(counts.traits.shape[1]):
                    out[slot, POPULARITY + trait] = counts.traits[chosen[slot], trait]
            for rank in range(size):
                if best[query, rank] != NO_ITEM and slots[best[query, rank]] >= 0:
                    out[slots[best[query, rank]], NETWORK + 1] = rank
            features.history_features(history, slots, out)
            features.pair_features(history, pairs, counts.traits, slots, out)
            closest = features.neighbour_features(log, room.found, neighbours, slots, out)
            if len(counts.content.terms):
                features.content_features(history, counts.content, chosen[:count], room.profile, out)
            features.query_features(history, counts.traits, closest, out)

        for slot in range(count):
            slots[chosen[slot]] = _FREE
        for event in range(seen_offsets[query], seen_offsets[query + 1]):
            slots[seen[event]] = _FREE


@kernel
def _finish(scores: np.ndarray, lists: Shortlists) -> None:
    for query in range(len(scores)):
        out, count = lists.features[query], np.count_nonzero(lists.items[query] != NO_ITEM)
        if count:
            features.network_features(scores[query, :count], scores[query, :count].max(), out)
        for slot in range(len(out)):
            for column in range(len(ALL_FLOORS)):
                out[slot, column] += ALL_FLOORS[column]


@kernel
def _propose(proposals: np.ndarray, most: int, chosen: np.ndarray, count: int, slots: np.ndarray) -> int:
    """Adds those of the first `most` unseen proposals that are new, while there is room. Returns the new count."""
    for item in proposals:
        if most == 0 or count == len(chosen) or item == NO_ITEM:
            break
        most -= slots[item] != _SEEN
        if slots[item] == _FREE:
            chosen[count], slots[item] = item, count
            count += 1
    return count


@kernel
def _most_voted(log: Occurrences, neighbours: int, room: _Room, most: int) -> np.ndarray:
    found, votes = room.found, room.votes
    met, count = np.empty(neighbours * (2 * VOTE_REACH + 1), np.int32), 0
    for neighbour in range(neighbours):
        anchor, vote = found.anchors[neighbour], found.similarities[neighbour] * found.overlaps[neighbour]
        for event in range(*events_around(log, anchor, VOTE_REACH)):
            met[count] = log.items[event]
            count += votes[log.items[event]] == 0
            votes[log.items[event]] += vote * FADES[abs(event - anchor)]
    items, values = np.full(most, NO_ITEM, np.int32), np.zeros(most, np.float32)
    for item in met[:count]:
        if votes[item] > values[0] and room.slots[item] != _SEEN:
            offer(items, values, most, item, votes[item])
        votes[item] = 0
    sort_heap(items, values)
    return items
