"""The softmax's denominator over many items, without ever holding all the logits."""

from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nextitem.nn.attention import NEVER

# Logits held at once: on a CPU few enough to stay in the cache from the first product to the last.
_CPU_TILE, _GPU_TILE = 1 << 19, 1 << 26
_FEWEST_ROWS = 128


class Rivals(NamedTuple):
    """The items that a step's targets compete with."""

    vectors: Tensor  # [rivals, dim]
    corrections: Tensor  # [rivals] added to each logit
    own: Tensor  # [predictions] or [predictions, n] columns to leave out, such as the target's; `rivals` for none


def own_columns(negatives: Tensor, targets: Tensor) -> Tensor:
    """`Rivals.own`, for negatives in rising order."""
    column = torch.searchsorted(negatives, targets).clamp(max=len(negatives) - 1)
    return torch.where(negatives[column] == targets, column, len(negatives))


@cache
def product_type(precision: str, device: torch.device) -> torch.dtype:
    """bf16 only where the hardware multiplies in it: emulated, it is many times slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if precision == "bf16" and native else torch.float32


def log_partition(queries: Tensor, rivals: Rivals, rest: Tensor, weights: Tensor, dtype: torch.dtype) -> Tensor:
    """Σ weight · log(exp(rest) + Σ exp(query · rival + correction))."""
    return _LogPartition.apply(queries, rivals.vectors, rest, rivals.corrections, rivals.own, weights, dtype)


def log_partition_of(logits: Tensor, rivals: Rivals, rest: Tensor, weights: Tensor) -> Tensor:
    """The same from [predictions, rivals] logits, for a network whose score is no dot product."""
    return weights @ torch.logaddexp(rival_logits(logits, rivals).logsumexp(1), rest)


def rival_logits(logits: Tensor, rivals: Rivals) -> Tensor:
    """[predictions, rivals] corrected, and with each prediction's own columns left out."""
    own = rivals.own[:, None] if rivals.own.ndim == 1 else rivals.own
    return torch.nn.functional.pad(logits + rivals.corrections, (0, 1)).scatter(1, own, NEVER)[:, :-1]


class _LogPartition(torch.autograd.Function):
    """Takes the gradients tile by tile in the forward pass, so that no logit is stored or computed twice."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        vectors: Tensor,
        rest: Tensor,
        corrections: Tensor,
        own: Tensor,
        weights: Tensor,
        dtype: torch.dtype,
    ) -> Tensor:
        count, rivals = len(queries), len(vectors)
        # `rest` rides in a spare column, whose vector is zero. A rounded width suits the matrix kernels.
        spare = 16 - rivals % 16
        columns = torch.nn.functional.pad(vectors, (0, 0, 0, spare)).to(dtype)
        bias = torch.nn.functional.pad(corrections, (0, spare), value=NEVER).to(dtype)
        inputs, weighted = queries.to(dtype), (queries * weights[:, None]).to(dtype)
        query_grads = torch.empty_like(inputs)
        vector_grads = queries.new_zeros(columns.shape)
        rest_shares, rounded_rest = torch.empty_like(rest), rest.to(dtype)

        tile_rows = max(_FEWEST_ROWS, (_CPU_TILE if queries.is_cpu else _GPU_TILE) // len(columns) // 32 * 32)
        buffer = columns.new_empty(min(tile_rows, count), len(columns))
        for start in range(0, count, tile_rows):
            part = slice(start, min(start + tile_rows, count))
            tile = torch.addmm(bias, inputs[part], columns.T, out=buffer[: part.stop - start])
            tile.scatter_(1, own[part].view(len(tile), -1), NEVER)
            tile[:, rivals] = rounded_rest[part]
            torch.softmax(tile, 1, out=tile)
            rest_shares[part] = tile[:, rivals]
            torch.mm(tile, columns, out=query_grads[part])
            if dtype == vector_grads.dtype:
                vector_grads.addmm_(tile.T, weighted[part])
            else:
                vector_grads += tile.T @ weighted[part]

        ctx.save_for_backward(query_grads * weights[:, None], vector_grads[:rivals], rest_shares * weights)
        return weights @ (rest - rest_shares.clamp(min=1e-37).log())

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        return *(grad * outer[0] for grad in ctx.saved_tensors), None, None, None, None
