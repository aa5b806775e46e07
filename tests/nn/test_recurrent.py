import pytest
import torch

from nextitem.data.batch import newest_rows
from nextitem.nn.recurrent import Recurrent
from nextitem.training.loop import on_device
from tests.logs import random_sequences


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_matches_its_cell_run_over_each_span_alone(kind):
    torch.manual_seed(0)
    histories, layer, vectors = random_sequences(0), Recurrent(5, 4, kind), torch.randn(12, 5, requires_grad=True)
    rows = on_device(newest_rows(histories, 9), torch.device("cpu"))
    fast, slow = layer(vectors[rows.items], rows).flatten(0, 1)[rows.ends], []
    for span in range(len(histories)):
        state = None
        for item in histories[span]:
            state = layer.cell(vectors[item], state)
        slow.append(state if kind == "gru" else state[0])
    torch.testing.assert_close(fast, torch.stack(slow))
    weights = [vectors, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(out.sin().sum(), weights) for out in (fast, torch.stack(slow))))
