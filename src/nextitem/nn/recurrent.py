"""A recurrent layer over the spans of packed rows."""

from typing import Literal

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows

_SHUT = -1e4  # a gate's logit at which its sigmoid is exactly zero


class Recurrent(nn.Module):
    """A GRU or an LSTM that starts each span from a zero state.

    PyTorch's fused kernels cannot reset a state midway. So a separator goes before each span: a step that is zero but
    for one extra channel, which shuts every gate. Rows stay packed, and the layer exports as one operator.
    """

    def __init__(self, inputs: int, hidden: int, kind: Literal["gru", "lstm"] = "gru") -> None:
        super().__init__()
        self.cell = nn.GRUCell(inputs, hidden) if kind == "gru" else nn.LSTMCell(inputs, hidden)

    def forward(self, inputs: Tensor, rows: Rows[Tensor]) -> Tensor:
        """[rows, width, hidden] the state after each slot of [rows, width, inputs]."""
        count, width, _ = inputs.shape
        separators = ((rows.positions == 0) & (rows.spans >= 0)).long().cumsum(1)
        # An exported graph cannot take its shape from the data, and a GPU would have to wait for it.
        is_known = inputs.is_cpu and not torch.compiler.is_exporting()
        steps = width + (int(separators.max()) if is_known else width)
        slots = torch.arange(width, device=inputs.device)
        places = ((slots + separators) * count + torch.arange(count, device=inputs.device)[:, None]).view(-1)
        spread = inputs.new_zeros(steps * count, inputs.shape[2]).index_copy(0, places, inputs.flatten(0, 1))
        is_separator = inputs.new_ones(steps * count, 1).index_fill(0, places, 0)
        states = self._run(torch.cat([spread, is_separator], 1).view(steps, count, -1))
        # The exporter takes the example's length for the kernel's output, so no size is read from it.
        return states.reshape(-1, self.cell.hidden_size).index_select(0, places).view(count, width, -1)

    def _run(self, inputs: Tensor) -> Tensor:
        cell, hidden = self.cell, self.cell.hidden_size
        is_gru, zero = isinstance(cell, nn.GRUCell), inputs.new_zeros(1, inputs.shape[1], hidden)
        shut = torch.full_like(cell.bias_ih, _SHUT)
        if is_gru:  # with both gates shut the new state is the candidate, tanh(bias), so that bias is cancelled
            shut = torch.cat([shut[: 2 * hidden], -cell.bias_ih[2 * hidden :]])
        weights = [torch.cat([cell.weight_ih, shut[:, None]], 1), cell.weight_hh, cell.bias_ih, cell.bias_hh]
        options = (True, 1, 0.0, torch.is_grad_enabled(), False, False)  # biases, one layer, one way, time first
        if is_gru:
            return torch.gru(inputs, zero, weights, *options)[0]
        return torch.lstm(inputs, [zero, zero], weights, *options)[0]
