"""Reading out rows in which each prediction has a span of its own, whose number is the prediction's."""

from typing import Any

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows

# Attention logits are held within this bound, so that exp needs no pass to find a span's greatest.
_LARGEST_LOGIT = 30.0


def newest(values: Tensor, rows: Rows[Tensor]) -> Tensor:
    """[predictions, n] of [rows, width, n], the slots that predictions are made after."""
    return values.flatten(0, 1).index_select(0, rows.ends)


def spread(values: Tensor, rows: Rows[Tensor]) -> Tensor:
    """[rows, width, n] each span's row of [predictions, n] in all of its slots."""
    return values.index_select(0, rows.spans.view(-1).clamp(min=0)).view(*rows.spans.shape, -1)


def span_sums(values: Tensor, rows: Rows[Tensor]) -> Tensor:
    """[predictions, n] from [rows, width, n] or [slots, n]."""
    values = values.flatten(0, -2)
    owners = (rows.spans.view(-1, 1) + 1).expand_as(values)  # padding goes to a row that is dropped
    return values.new_zeros(rows.ends.shape[0] + 1, values.shape[1]).scatter_add_(0, owners, values)[1:]


def span_means(values: Tensor, rows: Rows[Tensor]) -> Tensor:
    return span_sums(values, rows) / newest(rows.positions[..., None] + 1, rows).to(values.dtype)


def slot_ages(rows: Rows[Tensor]) -> Tensor:
    """[rows, width] how many events of its span follow each slot. Meaningless for padding, but within the window."""
    return spread(newest(rows.positions[..., None], rows), rows)[..., 0] - rows.positions


def same_span(rows: Rows[Tensor]) -> Tensor:
    """[rows, width, width]"""
    return rows.spans[:, :, None] == rows.spans[:, None, :]


def named_by_age(weights: Tensor) -> dict[str, float]:
    """One history's attention, oldest click first, as signed shares that an explanation can print."""
    shares = (weights / weights.abs().sum().clamp(min=1e-12)).flip(0).tolist()
    names = ["the last click", *(f"click {age + 1} from the end" for age in range(1, len(shares)))]
    return {f"attention to {name}": share for name, share in zip(names, shares, strict=True)}


class SoftAttention(nn.Module):
    """α_i = qᵀσ(W₁·context + W₂·h_i + c), with no softmax."""

    def __init__(self, context: int, dim: int) -> None:
        super().__init__()
        self.context, self.own = nn.Linear(context, dim), nn.Linear(dim, dim, bias=False)
        self.query = nn.Linear(dim, 1, bias=False)
        nn.init.constant_(self.query.weight, 2 / dim)  # every click starts with a weight near one

    def forward(self, context: Tensor, states: Tensor, rows: Rows[Tensor]) -> Tensor:
        """[rows, width, 1] from [predictions, context] and [rows, width, dim]."""
        return self.query((self.own(states) + spread(self.context(context), rows)).sigmoid())


def candidate_attention(logits: Tensor, values: Tensor, rows: Rows[Tensor], null: Tensor | None) -> Tensor:
    """[predictions, candidates] Σ_i softmax_i(logits) · values over each span, from two [slots, candidates].

    `null` is the logit of one more slot in every span, whose value is zero.
    """
    null_odds = logits.new_zeros(1) if null is None else null.exp()
    logits, values = logits.flatten(0, -2), values.flatten(0, -2)
    if torch.is_grad_enabled() and not torch.compiler.is_exporting():
        return _CandidateAttention.apply(logits, values, null_odds, rows)
    return _attended(logits, values, null_odds, rows)[0]


def _attended(logits: Tensor, values: Tensor, null_odds: Tensor, rows: Rows[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    odds = logits.clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT).exp_()
    totals = span_sums(odds, rows) + null_odds
    return span_sums(odds * values, rows) / totals, odds, totals


class _CandidateAttention(torch.autograd.Function):
    """The gradient by hand: two new [slots, candidates] tensors, where autograd makes eight."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, values: Tensor, null_odds: Tensor, rows: Rows[Tensor]) -> Tensor:
        attended, odds, totals = _attended(logits, values, null_odds, rows)
        ctx.save_for_backward(values, attended, odds, totals, rows.spans.view(-1))
        return attended

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        values, attended, odds, totals, spans = ctx.saved_tensors
        shares = outer[0] / totals
        value_grads = nn.functional.pad(shares, (0, 0, 1, 0)).index_select(0, spans + 1).mul_(odds)
        means = attended.index_select(0, spans.clamp(min=0))
        logit_grads = torch.sub(values, means, out=means).mul_(value_grads)
        return logit_grads, value_grads, -(shares * attended).sum()[None], None
