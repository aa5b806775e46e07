import pytest
import torch

from nextitem.nn import losses
from nextitem.nn.losses import Rivals, log_partition, log_partition_of
from nextitem.nn.sampling import Sampler, inclusion_chances


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 4e-2)])
@pytest.mark.parametrize("rivals", [1, 16, 37])
def test_tiles_match_the_plain_sum_in_value_and_gradient(rivals, dtype, tolerance, monkeypatch):
    monkeypatch.setattr(losses, "_CPU_TILE", 1)
    torch.manual_seed(0)
    inputs = [torch.randn(shape).mul(0.7).requires_grad_() for shape in [(300, 8), (rivals, 8), (300,)]]
    queries, vectors, rest = inputs
    others, weights = Rivals(vectors, torch.rand(rivals), torch.randint(rivals + 1, (300,))), torch.rand(300) / 150
    fast = 3 * log_partition(queries, others, rest, weights, dtype)
    plain = 3 * log_partition_of(queries @ vectors.T, others, rest, weights)
    torch.testing.assert_close(fast, plain, rtol=tolerance, atol=0)
    for own, expected in zip(torch.autograd.grad(fast, inputs), torch.autograd.grad(plain, inputs), strict=True):
        assert (own - expected).norm() < tolerance * expected.norm()


def test_corrected_samples_estimate_the_full_sum():
    torch.manual_seed(0)
    counts, odds = torch.tensor([9000.0, 0, 400, *range(1, 60)]), torch.rand(62)
    sampler, estimates = Sampler(counts, 16), []
    for _ in range(2000):
        items, corrections = sampler.shared()
        assert (items.diff() > 0).all() and 1 not in items
        estimates.append(odds[items] @ corrections.exp())
    assert torch.stack(estimates).mean().item() == pytest.approx(odds[counts > 0].sum().item(), rel=0.02)


def test_as_many_negatives_as_items_is_the_full_softmax():
    items, corrections = Sampler(torch.tensor([5.0, 1, 0, 900]), 1024).shared()
    assert items.tolist() == [0, 1, 3] and corrections.abs().max() < 1e-6


def test_chances_are_capped_and_sum_to_the_draws():
    chances = inclusion_chances(torch.tensor([100.0, 1, 1, 2]), 2)
    assert chances.tolist() == [1, 0.25, 0.25, 0.5]
