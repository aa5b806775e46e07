"""A PyTorch network as an ONNX graph and its weights."""

import logging
import warnings
from typing import cast

import numpy as np
import onnx_ir
import torch

from nextitem.data.batch import Batch, newest_rows
from nextitem.data.sequences import Sequences
from nextitem.models.onnx_scorer import request_inputs
from nextitem.models.scorer import ONNX_GRAPH
from nextitem.models.torch_scorer import TorchScorer
from nextitem.nn.network import Network
from nextitem.storage import under

_LARGEST_INSIDE = 256  # numbers. ONNX Runtime reads shapes and axes from the graph itself


def traced(scorer: TorchScorer) -> dict[str, np.ndarray]:
    """The state of an `OnnxScorer`."""
    model = _graph_of(scorer)
    weights = {}
    for name, value in model.graph.initializers.items():
        tensor = value.const_value
        if tensor is not None and tensor.size > _LARGEST_INSIDE:
            weights[name] = np.ascontiguousarray(tensor.numpy())
            shape = onnx_ir.Shape(weights[name].shape)
            value.const_value = onnx_ir.ExternalTensor(name, 0, tensor.nbytes, tensor.dtype, shape=shape, name=name)
    for node in model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the machine that exports
    graph = np.frombuffer(onnx_ir.to_proto(model).SerializeToString(), np.uint8)
    return {ONNX_GRAPH: graph, **under("frozen", scorer.frozen._asdict()), **under("weights", weights)}


class _Outputs(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        return self.network.outputs(*inputs)


def _graph_of(scorer: TorchScorer) -> onnx_ir.Model:
    # The exporter takes a size of 1 for a constant, and sizes that are equal for one size.
    width = min(scorer.window, 7)
    histories = Sequences.from_lists([[0] * length for length in [width] * 8 + [1] * 3])
    example, network = newest_rows(histories, width)._asdict(), scorer.network
    free = torch.export.Dim.DYNAMIC
    shapes = [{axis: free for axis, size in enumerate(array.shape) if size > 1} for array in example.values()]
    if scorer.scores_diversity:
        example |= request_inputs(Batch(histories), cast(int, network.gaps_read))
        shapes += [{0: free}, {}]
    tensors = tuple(torch.from_numpy(array).to(network.counts.device) for array in example.values())
    # The exporter swaps in recurrent kernels of free length, but an earlier export leaves the fixed ones cached.
    for recurrent in (torch.ops.aten.gru.input, torch.ops.aten.lstm.input):
        recurrent._dispatch_cache.clear()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Outputs(network).eval(),
            (tensors,),
            input_names=list(example),
            dynamic_shapes=(tuple(shapes),),
            verbose=False,
        )
    assert program is not None
    return program.model
