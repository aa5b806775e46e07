"""An exported network, run by ONNX Runtime."""

import numpy as np
import onnxruntime

from nextitem.data.batch import Batch, Rows, newest_rows
from nextitem.models.network_scorer import Frozen, NetworkScorer
from nextitem.models.scorer import ONNX_GRAPH
from nextitem.models.sdesr.stream import newest_gaps
from nextitem.storage import part_of


class OnnxScorer(NetworkScorer):
    """The graph's large weights are arrays of their own, because one ONNX message holds at most 2 GB."""

    def __init__(self, state: dict[str, np.ndarray]) -> None:
        super().__init__(Frozen(**part_of(state, "frozen")))
        self.arrays = state
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # chunks of queries, or the server's workers, already fill the cores
        options.enable_mem_pattern = False  # it keeps a plan for every shape of batch that it meets
        options.log_severity_level = 3
        weights = part_of(state, "weights")
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
        if weights:
            options.add_external_initializers(list(weights), values)
        self.session = onnxruntime.InferenceSession(state[ONNX_GRAPH].tobytes(), options, ["CPUExecutionProvider"])
        self.shapes = {given.name: given.shape for given in self.session.get_inputs()}
        self.scores_diversity = "diversity" in self.shapes

    def score_catalogue(self, batch: Batch) -> np.ndarray:
        if not self.scores_diversity:
            return super().score_catalogue(batch)
        return self.outputs(newest_rows(batch.histories, self.window), **request_inputs(batch, self.shapes["gaps"][1]))[
            0
        ]

    def outputs(self, rows: Rows[np.ndarray], **of_request: np.ndarray) -> list[np.ndarray]:
        return self.session.run(None, rows._asdict() | of_request)

    def weights(self) -> dict[str, np.ndarray]:
        return self.arrays


def request_inputs(batch: Batch, gaps: int) -> dict[str, np.ndarray]:
    """For a network that sees more of a request than its rows. NaN stands for what was not given."""
    is_timed = batch.histories.times is not None
    return {
        "gaps": newest_gaps(batch.histories, gaps) if is_timed else np.full((len(batch), gaps), np.nan, np.float32),
        "diversity": np.array([np.nan if batch.diversity is None else batch.diversity], np.float32),
    }
