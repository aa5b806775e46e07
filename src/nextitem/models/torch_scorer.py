"""A network run by PyTorch."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from nextitem.data.batch import Batch, Rows, newest_rows
from nextitem.data.training_data import Context
from nextitem.models.network_scorer import Frozen, NetworkScorer
from nextitem.nn.network import Network
from nextitem.settings import NetworkSettings

_OPENMP = ThreadpoolController().select(user_api="openmp").lib_controllers
# `torch.set_num_threads` would set both, but it also rebuilds a thread pool, which costs a fifth of a request.
_set_mkl_threads = getattr(ctypes.CDLL(torch._C.__file__), "MKL_Set_Num_Threads_Local", lambda count: 0)


@contextmanager
def _one_thread() -> Iterator[None]:
    """For the calling thread alone. An idle OpenMP team spins, on the cores that NumPy's product needs next."""
    before, mkl_before = torch.get_num_threads(), _set_mkl_threads(1)
    for library in _OPENMP:
        library.set_num_threads(1)
    try:
        yield
    finally:
        _set_mkl_threads(mkl_before)
        for library in _OPENMP:
            library.set_num_threads(before)


class TorchScorer(NetworkScorer):
    """Takes a network over, and scores on the device where it lies."""

    def __init__(self, network: Network) -> None:
        network.freeze()
        doubts = network.doubts().cpu().numpy()
        doubted, catalogue = np.flatnonzero(doubts), network.catalogue.cpu().numpy()
        window, gives_queries = np.array(network.settings.window), np.array(network.gives_queries)
        super().__init__(
            Frozen(window, catalogue, gives_queries, doubted, doubts[doubted], np.array(network.settings.skip_seen))
        )
        self.network, self.scores_diversity = network, network.scores_diversity

    @classmethod
    def restore(
        cls, kind: type[Network], settings: NetworkSettings, context: Context, state: dict[str, np.ndarray]
    ) -> "TorchScorer":
        with torch.random.fork_rng(devices=[]):
            network = kind(settings, context)
        load_state(network, state)
        return cls(network)

    def score_catalogue(self, batch: Batch) -> np.ndarray:
        if not self.scores_diversity:
            return super().score_catalogue(batch)
        with torch.inference_mode():
            return self.network.score_batch(batch).cpu().numpy()  # type: ignore[operator]

    def outputs(self, rows: Rows[np.ndarray]) -> list[np.ndarray]:
        device = self.network.counts.device
        with torch.inference_mode(), _one_thread() if self.network.gives_queries else nullcontext():
            outputs = self.network.outputs(*(torch.from_numpy(array).to(device) for array in rows))
        return [tensor.cpu().numpy() for tensor in outputs]

    def signals(self, batch: Batch, items: np.ndarray) -> list[dict[str, float]]:
        device = self.network.counts.device
        rows = Rows(*(torch.from_numpy(array).to(device) for array in newest_rows(batch.histories, self.window)))
        with torch.inference_mode():
            return self.network.signals(rows, torch.from_numpy(items).long().to(device))

    def weights(self) -> dict[str, np.ndarray]:
        return state_of(self.network)


def state_of(module: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def load_state(module: torch.nn.Module, state: dict[str, np.ndarray]) -> None:
    """Like `load_state_dict`, but a buffer takes the saved shape: a graph's size follows from the events."""
    tensors = {name: torch.from_numpy(array) for name, array in state.items()}
    for name, buffer in module.named_buffers():
        if name in tensors:
            buffer.resize_(tensors[name].shape)
    module.load_state_dict(tensors)
