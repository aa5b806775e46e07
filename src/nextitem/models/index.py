"""The likeliest items of a large catalogue, without a product with all of it.

Each vector is cut into pairs of numbers, and a pair is coded in 4 bits. FAISS scans such codes in vector registers,
many times as fast as the vectors could be read, and the best of them are then scored exactly. Unlike clusters or a
graph, this needs no structure in the vectors, of which a long tail of rare items has little.
"""

import faiss
import numpy as np

from nextitem.progress import note
from nextitem.ranking import queries_at_once
from nextitem.storage import Arrays

_BITS, _PAIR = 4, 2
_DEPTH, _RECALL = 128, 0.99
_FEWEST_PROPOSALS, _MOST_PROPOSALS = 512, 20_000
_TRAINING_ITEMS = 32_768
_ITEMS_AT_ONCE = 65_536


def built(vectors: np.ndarray, queries: np.ndarray) -> Arrays:
    """An index that proposes enough items to find the best for these queries. Nothing, if that takes too many."""
    arrays, parts = _coded(vectors), np.array_split(queries, len(queries) // queries_at_once(len(vectors)) + 1)
    best = [np.argpartition(row, -min(_DEPTH, len(row)))[-_DEPTH:].copy() for part in parts for row in part @ vectors.T]
    found = Index(arrays | {"proposals": np.array(_MOST_PROPOSALS)}).search(queries)
    found_by = np.cumsum([np.isin(row, own) for row, own in zip(found, best, strict=True)], 1).sum(0) / np.size(best)
    if found_by[-1] < _RECALL:
        note("No index finds these item vectors reliably, so every request scores the whole catalogue.")
        return {}
    return arrays | {"proposals": np.array(max(np.searchsorted(found_by, _RECALL) + 1, _FEWEST_PROPOSALS))}


def _coded(vectors: np.ndarray) -> Arrays:
    """Plain arrays, so that a model file does not depend on FAISS's own format."""
    sample = vectors[:: len(vectors) // _TRAINING_ITEMS + 1]
    centre = sample.mean(0)  # it adds the same to every item's score
    width = -(-vectors.shape[1] // _PAIR) * _PAIR
    coder = faiss.ProductQuantizer(width, width // _PAIR, _BITS)
    coder.cp.min_points_per_centroid = 1
    coder.train(_widened(sample - centre, width))
    parts = np.array_split(vectors, len(vectors) // _ITEMS_AT_ONCE + 1)
    codes = np.concatenate([coder.compute_codes(_widened(part - centre, width)) for part in parts])
    return {"centroids": faiss.vector_to_array(coder.centroids), "codes": codes}


class Index:
    depth = _DEPTH  # how many of the catalogue's best are among the proposals

    def __init__(self, arrays: Arrays) -> None:
        width = len(arrays["centroids"]) >> _BITS
        self.plain = faiss.IndexPQ(width, width // _PAIR, _BITS, faiss.METRIC_INNER_PRODUCT)
        faiss.copy_array_to_vector(arrays["centroids"], self.plain.pq.centroids)
        self.plain.is_trained = True
        self.plain.add_sa_codes(arrays["codes"])
        self.scan = faiss.IndexPQFastScan(self.plain)  # type: ignore[call-overload, arg-type, unused-ignore]
        self.proposals = min(int(arrays["proposals"]), self.plain.ntotal)

    def search(self, queries: np.ndarray) -> np.ndarray:
        """[queries, proposals] the items whose codes score highest, best first."""
        faiss.omp_set_num_threads(1)  # for this thread: chunks of queries already fill the cores
        return self.scan.search(_widened(queries, self.plain.d), self.proposals)[1].astype(np.int32)


def _widened(vectors: np.ndarray, width: int) -> np.ndarray:
    wide = np.zeros((len(vectors), width), np.float32)
    wide[:, : vectors.shape[1]] = vectors
    return wide
