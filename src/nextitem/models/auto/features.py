"""What the ranker knows of each item on a shortlist.

Every feature is a count or a share, never negative, and the ranker reads log(feature + floor).
"""

import numpy as np

from nextitem.jit import kernel
from nextitem.models.auto.content import Content
from nextitem.models.counts.neighbours import Found
from nextitem.models.counts.occurrences import Occurrences, events_around
from nextitem.models.counts.pairs import Pairs

# The floor of each column, by signal. The kernels below say what the columns are.
FLOORS = {
    "network": [1e-6, 1, 1e-3],
    "query": [1e-2, 1, 0.1, 1, 1, 1, 0.1, 1e-2],
    "history": [0.5, 0.02, 0.02, 1, 0.05, 0.1, 0.1],
    "pairs": [0.3] * 5 + [0.3] * 5 + [1e-3] * 5 + [0.1, 1e-3],
    "neighbours": [1e-3] * 6 + [0.3, 0.3],
    "popularity": [1, 1, 1, 1, 1, 0.01, 0.001, 0.01, 0.01],
    "content": [0.1] * 4,
}
_ends = np.cumsum([len(floors) for floors in FLOORS.values()]).tolist()
COLUMNS = {signal: slice(end - len(FLOORS[signal]), end) for signal, end in zip(FLOORS, _ends, strict=True)}
ALL_FLOORS = np.concatenate([*FLOORS.values()]).astype(np.float32)
NETWORK, QUERY, HISTORY, PAIRS, NEIGHBOURS, POPULARITY, CONTENT = (columns.start for columns in COLUMNS.values())

EVENTS_READ = 12  # newest events of a history whose partners and words count
VOTE_REACH = 12
_EVENTS_SEARCHED = 500
_DECAY = 0.8
FADES = (0.75 ** np.arange(VOTE_REACH + 1)).astype(np.float32)


@kernel
def network_features(scores: np.ndarray, top: float, out: np.ndarray) -> None:
    """The item's share of the shortlist's odds and its odds against the best; and, for the query, the best's share."""
    total = 0.0
    for slot in range(len(scores)):
        out[slot, NETWORK + 2] = np.exp(scores[slot] - top)
        total += out[slot, NETWORK + 2]
    for slot in range(len(scores)):
        out[slot, NETWORK], out[slot, QUERY] = out[slot, NETWORK + 2] / total, 1 / total


@kernel
def history_features(history: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """The item's events; 1 / events and 1 / listed items since its newest; whether it is the last; 1 / its first
    place; and how closely it has followed, and preceded, the last item in this very history."""
    events = history[-_EVENTS_SEARCHED:]
    listed, following = 0, 0.0
    for ago in range(len(events)):
        slot = slots[events[-1 - ago]]
        if slot >= 0:
            if out[slot, HISTORY] == 0:
                listed += 1
                out[slot, HISTORY + 1], out[slot, HISTORY + 2] = 1 / (ago + 1), 1 / listed
                out[slot, HISTORY + 3] = ago == 0
            out[slot, HISTORY] += 1
            out[slot, HISTORY + 4] = 1 / (len(events) - ago)
            out[slot, HISTORY + 6] += following
        following = following / 2 + (events[-1 - ago] == events[-1])
    preceding = 0.0
    for item in events:
        if slots[item] >= 0:
            out[slots[item], HISTORY + 5] += preceding
        preceding = preceding / 2 + (item == events[-1])


@kernel
def pair_features(history: np.ndarray, pairs: Pairs, traits: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """Each channel's count with the last item, with the one before, and as a decayed rate over the newest items;
    how many of them it is a partner of; and its best rate."""
    weight, total = 1.0, 0.0
    read = min(len(history), EVENTS_READ)
    for ago in range(read):
        total += _DECAY**ago
    for ago in range(read):
        item = history[-1 - ago]
        rate = np.float32(1 / (traits[item, 0] + 5))
        share = np.float32(weight / total) * rate
        for pair in range(pairs.starts[item], pairs.starts[item + 1]):
            slot = slots[pairs.partners[pair]]
            if slot < 0:
                continue
            for channel in range(5):
                out[slot, PAIRS + 10 + channel] += share * pairs.weights[pair, channel]
                if ago < 2:
                    out[slot, PAIRS + 5 * ago + channel] = pairs.weights[pair, channel]
            out[slot, PAIRS + 15] += 1 / read
            out[slot, PAIRS + 16] = max(out[slot, PAIRS + 16], rate * pairs.weights[pair, 0])
        weight *= _DECAY


@kernel
def neighbour_features(log: Occurrences, found: Found, count: int, slots: np.ndarray, out: np.ndarray) -> float:
    """Shares of the neighbours' votes: plain; from the newest neighbours; and, from the closest ones, anywhere, just
    after the shared item, later and earlier. Then the voters, and the closest voter's overlap. Returns the best."""
    sequences = len(log.offsets) - 1
    plain_total, fresh_total, close_total, closest = 1e-9, 1e-9, 1e-9, 0.0
    for neighbour in range(count):
        anchor, plain, overlap = found.anchors[neighbour], found.similarities[neighbour], found.overlaps[neighbour]
        owner = log.owners[anchor]
        fresh = plain * np.exp(np.float32(12 * ((owner + 1) / sequences - 1)))
        close = plain * overlap**3
        plain_total, fresh_total, close_total = plain_total + plain, fresh_total + fresh, close_total + close
        closest = max(closest, overlap)
        for event in range(*events_around(log, anchor, VOTE_REACH)):
            slot, distance = slots[log.items[event]], event - anchor
            if slot < 0 or distance == 0:
                continue
            fade = FADES[abs(distance)]
            out[slot, NEIGHBOURS] += plain
            out[slot, NEIGHBOURS + 1] += fresh * fade
            out[slot, NEIGHBOURS + 2] += close
            out[slot, NEIGHBOURS + (3 if distance == 1 else 4 if distance > 1 else 5)] += close * fade
            out[slot, NEIGHBOURS + 6] += 1
            out[slot, NEIGHBOURS + 7] = max(out[slot, NEIGHBOURS + 7], overlap)
    for slot in range(len(out)):
        out[slot, NEIGHBOURS] /= plain_total
        out[slot, NEIGHBOURS + 1] /= fresh_total
        for column in range(NEIGHBOURS + 2, NEIGHBOURS + 6):
            out[slot, column] *= 1 / close_total
    return closest


@kernel
def content_features(
    history: np.ndarray, content: Content, items: np.ndarray, profile: np.ndarray, out: np.ndarray
) -> None:
    """Cosines of words and tags: with the last item, with the one before, decayed over the newest, and the best."""
    read = min(len(history), EVENTS_READ)
    for ago in range(read):
        for entry in range(content.starts[history[-1 - ago]], content.starts[history[-1 - ago] + 1]):
            profile[content.terms[entry], ago] = content.weights[entry]
    cosines = np.empty(EVENTS_READ, np.float32)
    for slot in range(len(items)):
        cosines[:] = 0
        for entry in range(content.starts[items[slot]], content.starts[items[slot] + 1]):
            term, weight = content.terms[entry], content.weights[entry]
            for ago in range(EVENTS_READ):
                cosines[ago] += weight * profile[term, ago]
        out[slot, CONTENT], out[slot, CONTENT + 1] = cosines[0], cosines[1]
        share, total = 1.0, 0.0
        for ago in range(read):
            out[slot, CONTENT + 2] += share * cosines[ago]
            out[slot, CONTENT + 3] = max(out[slot, CONTENT + 3], cosines[ago])
            share, total = share * _DECAY, total + share
        out[slot, CONTENT + 2] /= total
    for ago in range(read):
        for entry in range(content.starts[history[-1 - ago]], content.starts[history[-1 - ago] + 1]):
            profile[content.terms[entry], ago] = 0


@kernel
def query_features(history: np.ndarray, traits: np.ndarray, closest: float, out: np.ndarray) -> None:
    """The same for every item: the history's length; the share of its newest events that
    repeat; whether the last does; the events of its last two items; the closest neighbour; the last item's age."""
    read = min(len(history), EVENTS_READ)
    repeats, last_repeats = 0, False
    for ago in range(read):
        is_repeat = False
        for earlier in range(ago + 1, read):
            is_repeat |= history[-1 - earlier] == history[-1 - ago]
        repeats += is_repeat
        last_repeats |= is_repeat and ago == 0
    before_last = traits[history[-2], 0] if len(history) > 1 else 0.0
    for slot in range(len(out)):
        out[slot, QUERY + 1] = min(len(history), _EVENTS_SEARCHED)
        out[slot, QUERY + 2], out[slot, QUERY + 3] = repeats / read, last_repeats
        out[slot, QUERY + 4], out[slot, QUERY + 5] = traits[history[-1], 0], before_last
        out[slot, QUERY + 6], out[slot, QUERY + 7] = closest, traits[history[-1], 5]
