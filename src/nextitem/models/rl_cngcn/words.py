"""The vocabulary, each item's words, and the graph of words that occur together."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nextitem.data.sequences import Sequences, expand_spans
from nextitem.data.text import TAG_MARK

NO_WORD = -1
_FEWEST_TEXTS = 200  # among fewer, counts do not tell a stop word or a typo from a topic
_MOST_GRAPH_WORDS = 1_000_000


class Bags(NamedTuple):
    words: np.ndarray  # [items, longest] int32 distinct words in the order of the text, then NO_WORD
    weights: np.ndarray  # [items, longest] float32 TF-IDF, each row of length 1


def choose_vocabulary(texts: list[list[str]], most: int, fewest_uses: int, commonest: float) -> list[str]:
    uses, in_texts = Counter(chain.from_iterable(texts)), Counter(chain.from_iterable(map(set, texts)))
    words, described = sorted(uses, key=lambda word: (-in_texts[word], word)), sum(map(bool, texts))
    kept = [
        word
        for word in words
        if uses[word] >= fewest_uses and (in_texts[word] <= commonest * described or word.startswith(TAG_MARK))
    ]
    return (kept if kept and described >= _FEWEST_TEXTS else words)[:most]


def numbered(texts: list[list[str]], vocabulary: list[str]) -> Sequences:
    number_of = {word: number for number, word in enumerate(vocabulary)}
    return Sequences.from_lists([number_of[word] for word in text if word in number_of] for text in texts)


def bags_of(texts: Sequences, tf_idf: sparse.csr_array, longest: int) -> Bags:
    """The first distinct words of each text, weighted by an [items, vocabulary] matrix."""
    firsts = np.sort(np.unique(texts.owners.astype(np.int64) << 32 | texts.items, return_index=True)[1])
    owners = texts.owners[firsts]
    places = np.arange(len(firsts)) - np.searchsorted(owners, owners)
    owners, places, kept = (values[places < longest] for values in (owners, places, texts.items[firsts]))
    words = np.full((len(texts), places.max(initial=0) + 1), NO_WORD, np.int32)
    weights = np.zeros(words.shape, np.float32)
    if len(kept):
        words[owners, places], weights[owners, places] = kept, tf_idf[owners, kept]
    return Bags(words, weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(1e-12))


def pmi_graph(texts: Sequences, vocabulary: int, window: int) -> sparse.csr_array:
    """[words, words] positive pointwise mutual information over sliding windows, and 1 on the diagonal."""
    texts = texts.take(np.flatnonzero(texts.lengths)[:: len(texts.items) // _MOST_GRAPH_WORDS + 1])
    counts = np.maximum(texts.lengths - window, 0) + 1  # a short text is one window
    starts, lengths = expand_spans(texts.offsets[:-1], counts), np.minimum(texts.lengths, window).repeat(counts)
    cells = np.arange(len(starts)).repeat(lengths), texts.items[expand_spans(starts, lengths)]
    holds = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape=(len(starts), vocabulary)).minimum(1)
    both, alone = (holds.T @ holds).tocoo(), np.bincount(holds.indices, minlength=vocabulary)
    pmi = np.log(len(starts) * both.data / (alone[both.row] * alone[both.col]))
    is_edge = (pmi > 0) & (both.row != both.col)
    edges = sparse.csr_array((pmi[is_edge], (both.row[is_edge], both.col[is_edge])), shape=both.shape)
    return (edges + sparse.eye_array(vocabulary, format="csr")).astype(np.float32).sorted_indices()
