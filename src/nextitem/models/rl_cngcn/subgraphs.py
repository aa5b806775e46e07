"""The word graph among each text's own words, from its compressed rows."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from nextitem.models.rl_cngcn.words import NO_WORD

Lookup = Callable[[Tensor], Tensor]  # [texts, length] words to [texts, length, length] weights above the diagonal


def subgraphs(pmi: Lookup, bags: Tensor) -> Tensor:
    """[texts, length, length] D^-½ Ã D^-½."""
    upper = pmi(bags)
    adjacency = upper + upper.mT + torch.eye(bags.shape[1], device=bags.device)
    scale = adjacency.sum(2, keepdim=True).rsqrt()
    return scale * adjacency * scale.mT


def by_scipy(starts: Tensor, ends: Tensor, weights: Tensor) -> Lookup:
    """For the CPU, where it skips the padding and searches one row at a time."""
    graph = sparse.csr_array((weights.numpy(), ends.numpy(), starts.numpy()), shape=(len(starts) - 1,) * 2)
    graph.has_canonical_format = True  # or SciPy checks every edge at each step

    def look_up(bags: Tensor) -> Tensor:
        words, length = bags.numpy(), bags.shape[1]
        text, first, second = np.nonzero(np.triu((words[:, None, :] != NO_WORD) & np.ones((length, 1), bool), 1))
        upper = np.zeros((*words.shape, length), np.float32)
        if len(text):
            upper[text, first, second] = graph[words[text, first], words[text, second]]
        return torch.from_numpy(upper)

    return look_up


def by_search(starts: Tensor, ends: Tensor, weights: Tensor) -> Lookup:
    """For a GPU, since nothing returns to the host."""
    size = len(starts)
    keys = torch.repeat_interleave(starts.diff().long(), output_size=len(ends)) * size + ends
    keys, weights = torch.nn.functional.pad(keys, (0, 1), value=size**2), torch.nn.functional.pad(weights, (0, 1))

    def look_up(bags: Tensor) -> Tensor:
        wanted = bags[:, :, None].long() * size + bags[:, None, :]
        places = torch.searchsorted(keys, wanted)
        return (weights[places] * (keys[places] == wanted)).triu(1)

    return look_up
