"""Where a history's short-term run begins."""

import torch
from torch import Tensor, nn


class HabitSplit(nn.Module):
    """A run grows back from the newest event while λ·Var(time gaps) + (1 − λ)·Var(item vectors) is low enough."""

    scales: Tensor  # of the two variances
    thresholds: Tensor  # without times, and with

    def __init__(self, time_weight: float) -> None:
        super().__init__()
        self.time_weight = time_weight
        self.register_buffer("scales", torch.ones(2))
        self.register_buffer("thresholds", torch.full((2,), torch.inf))

    def calibrate(self, vectors: Tensor, gaps: Tensor, is_event: Tensor, quantile: float) -> None:
        """Takes the scales and thresholds from the runs of two or more events that end these histories."""
        is_run = is_event[:, 1:]
        if not is_run.any():
            return
        self.scales = torch.stack([part[is_run].std(correction=0) for part in _variances(vectors, gaps)]).clamp(
            min=1e-6
        )
        factors = (self.factors(vectors, own)[is_run] for own in (gaps[:, :0], gaps))
        # Just above the quantile, so that runs which tie with it fall on one side whatever the rounding.
        self.thresholds = torch.stack([factor.quantile(quantile) for factor in factors]) * 1.001 + 1e-3

    def factors(self, vectors: Tensor, gaps: Tensor) -> Tensor:
        """[histories, n - 1] of the newest 2 to n events, from [histories, n, dim] vectors, newest first."""
        of_items, of_gaps = _variances(vectors, gaps)
        return torch.lerp(of_items / self.scales[0], of_gaps / self.scales[1], self.time_weight if gaps.shape[1] else 0)

    def forward(self, vectors: Tensor, gaps: Tensor, is_event: Tensor) -> Tensor:
        """[histories] the run's length."""
        breaks = self.factors(vectors, gaps[:, :0]) >= self.thresholds[0]
        if gaps.shape[1]:  # an exported network gets NaN for a history without times
            breaks = torch.where(gaps.isnan(), breaks.long(), self.factors(vectors, gaps) >= self.thresholds[1]) > 0
        return 1 + ((breaks | ~is_event[:, 1:]).long().cumsum(1) == 0).sum(1)


def _variances(vectors: Tensor, gaps: Tensor) -> tuple[Tensor, Tensor]:
    of_items = _running_variance(vectors)[:, 1:]
    return of_items, _running_variance(gaps[..., None]) if gaps.shape[1] else torch.zeros_like(of_items)


def _running_variance(values: Tensor) -> Tensor:
    counts = torch.arange(1, values.shape[1] + 1, device=values.device)
    return values.square().sum(2).cumsum(1) / counts - values.cumsum(1).square().sum(2) / counts**2
