"""Capsules: vectors whose length is a confidence, and the routing between two layers of them."""

from torch import Tensor


def squash(vectors: Tensor, constant: float = 1.0) -> Tensor:
    """‖s‖² / (constant + ‖s‖²) · s / ‖s‖, along the last axis."""
    squares = (vectors * vectors).sum(-1, keepdim=True)
    return vectors * ((squares + 1e-12).sqrt() / (constant + squares))


def route(votes: Tensor, iterations: int, constant: float = 1.0, mask: Tensor | None = None) -> Tensor:
    """[..., high, dim] capsules from [..., low, high, dim] votes, by routing by agreement.

    Each low capsule shares itself out among the high ones. One that is False in the [..., low] mask takes no part.
    """
    if mask is not None:
        votes = votes * mask[..., None, None].to(votes.dtype)
    capsules = squash(votes.sum(-3) / votes.shape[-2], constant)
    agreement: Tensor | float = 0.0
    for _ in range(iterations - 1):
        agreement = (votes * capsules.unsqueeze(-3)).sum(-1, keepdim=True) + agreement  # [..., low, high, 1]
        capsules = squash((agreement.softmax(-2) * votes).sum(-3), constant)
    return capsules
