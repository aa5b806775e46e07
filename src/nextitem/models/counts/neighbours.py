"""The stored sequences that are most like a history."""

from typing import NamedTuple

import numpy as np

from nextitem.jit import kernel
from nextitem.models.counts.occurrences import Occurrences
from nextitem.ranking import kth_largest


class Search(NamedTuple):
    window: int  # newest events of the history that count
    decay: float  # weight of an event, as a share of the next one's
    sample: int  # newest occurrences looked at for each of their items
    neighbours: int
    recency: float  # the oldest sequence weighs exp(-recency), the newest 1


class Found(NamedTuple):
    """Room for one search's candidates."""

    slots: np.ndarray  # [sequences] where a sequence stands below; -1 between searches
    anchors: np.ndarray  # a candidate's event that matches the newest of the history's events
    sources: np.ndarray  # how many events ago the oldest match so far was
    overlaps: np.ndarray
    similarities: np.ndarray


def room_for(search: Search, log: Occurrences) -> Found:
    size = min(search.window * search.sample, len(log.offsets))
    slots = np.full(len(log.offsets), -1, np.int32)
    return Found(slots, *np.empty((2, size), np.int32), *np.empty((2, size), np.float32))


@kernel
def find_neighbours(history: np.ndarray, log: Occurrences, search: Search, found: Found) -> int:
    """Moves the nearest sequences to the front of `found`, in no order, and returns their number."""
    count, weight, sequences = 0, 1.0, len(log.offsets) - 1
    for ago in range(min(len(history), search.window)):
        item = history[-1 - ago]
        is_newest_of_item = True
        for later in range(ago):
            is_newest_of_item &= history[-1 - later] != item
        first = log.starts[item]
        for event in log.events[first : min(log.starts[item + 1], first + search.sample * is_newest_of_item)]:
            owner = log.owners[event]
            slot = found.slots[owner]
            if slot < 0:
                found.slots[owner], found.anchors[count] = count, event
                found.sources[count], found.overlaps[count] = ago, weight
                count += 1
            elif found.sources[slot] != ago:
                found.sources[slot] = ago
                found.overlaps[slot] += weight
        weight *= search.decay

    for slot in range(count):
        owner = log.owners[found.anchors[slot]]
        found.slots[owner] = -1
        length = log.offsets[owner + 1] - log.offsets[owner]
        freshness = np.exp(np.float32(search.recency * ((owner + 1) / sequences - 1)))
        found.similarities[slot] = found.overlaps[slot] / np.sqrt(np.float32(length)) * freshness
    if count <= search.neighbours:
        return count
    floor = kth_largest(found.similarities[:count].copy(), search.neighbours)
    ties = search.neighbours
    for slot in range(count):
        ties -= found.similarities[slot] > floor
    kept = 0
    for slot in range(count):
        similarity = found.similarities[slot]
        if similarity > floor or (similarity == floor and ties > 0):
            ties -= similarity == floor
            found.anchors[kept], found.overlaps[kept] = found.anchors[slot], found.overlaps[slot]
            found.similarities[kept] = similarity
            kept += 1
    return kept
