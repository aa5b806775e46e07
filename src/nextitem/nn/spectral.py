"""Fixed vectors from a matrix's leading singular directions."""

import torch
from scipy import sparse
from torch import Tensor, nn


def main_axes(matrix: Tensor, count: int) -> Tensor:
    """[columns, count] the leading right singular vectors, then zeros if the matrix has fewer."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # the method is randomised, and one matrix should have one answer
        axes = torch.svd_lowrank(matrix, min(count + 16, *matrix.shape), niter=4)[2][:, :count]
    return nn.functional.pad(axes, (0, count - axes.shape[1]))


def embedded(matrix: sparse.csr_array | Tensor, count: int) -> Tensor:
    """[rows, count] each row along the leading axes, so that rows' dot products are nearly kept."""
    if not isinstance(matrix, Tensor):
        cells = matrix.tocoo()
        places = torch.stack([torch.from_numpy(axis).long() for axis in cells.coords])
        values = torch.from_numpy(cells.data).float()
        matrix = torch.sparse_coo_tensor(places, values, cells.shape, check_invariants=False).coalesce()
    return matrix @ main_axes(matrix, count)
