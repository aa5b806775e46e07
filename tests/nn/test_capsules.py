import pytest
import torch

from nextitem.nn.capsules import route, squash


def literal_route(votes, iterations, constant):
    """One set of [low, high, dim] votes."""
    low, high, _ = votes.shape
    b = torch.zeros(low, high)
    for _ in range(iterations):
        c = b.softmax(1)
        sums = [sum(c[i, r] * votes[i, r] for i in range(low)) for r in range(high)]
        capsules = torch.stack([s.norm() ** 2 / (constant + s.norm() ** 2) * s / s.norm() for s in sums])
        b = b + torch.einsum("ird,rd->ir", votes, capsules)
    return capsules


def test_squash_by_hand():
    vectors = torch.tensor([[3.0, 4.0], [0.0, 0.0]], requires_grad=True)
    torch.testing.assert_close(squash(vectors, 0.5), torch.tensor([[0.6, 0.8], [0, 0]]) * 25 / 25.5)
    assert torch.autograd.grad(squash(vectors).sum(), vectors)[0].isfinite().all()


@pytest.mark.parametrize("iterations", [1, 3])
def test_routing_matches_the_equations_and_ignores_masked_capsules(iterations):
    votes = torch.randn(2, 4, 3, 5, generator=torch.Generator().manual_seed(0), requires_grad=True)
    mask = torch.tensor([[True] * 4, [True, False, True, False]])
    fast = route(votes, iterations, 0.5, mask)
    slow = torch.stack([literal_route(own[keep], iterations, 0.5) for own, keep in zip(votes, mask, strict=True)])
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(*(torch.autograd.grad(out.sin().sum(), votes) for out in (fast, slow)))
