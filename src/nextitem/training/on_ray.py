"""Fitting a network on Ray Train. Counting, the ranker and saving stay with the caller."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer, get_device

from nextitem import storage
from nextitem.cluster import Cluster, on_this_machine, send_by_value
from nextitem.data.training_data import TrainingData
from nextitem.errors import InputError, ModelError
from nextitem.models.torch_scorer import TorchScorer
from nextitem.nn.network import Network
from nextitem.progress import note
from nextitem.settings import NetworkSettings
from nextitem.training.checkpoint import Checkpoint, CheckpointFile
from nextitem.training.holdout import Holdout
from nextitem.training.networks import fit_network
from nextitem.training.recipes import Fitted
from nextitem.training.run import Run

_MOST_RESTARTS = 3


def fit_on(
    cluster: Cluster,
    kind: type[Network],
    settings: NetworkSettings,
    data: TrainingData,
    holdout: Holdout | None,
    run: Run,
) -> Fitted:
    with cluster.connected(), tempfile.TemporaryDirectory(prefix="nextitem-") as scratch:
        workers, resources = cluster.shares(run.device)
        note(f"Training on {workers} workers, each with {resources}")
        send_by_value(kind)
        keeper = on_this_machine(
            _Keeper, run.checkpoint or CheckpointFile(Path(scratch, "fit.checkpoint"), ""), run.deadline
        )
        job = {"keeper": keeper, "seed": run.seed, "inputs": ray.put((kind, settings, data, holdout))}
        trainer = TorchTrainer(
            _work,
            train_loop_config=job,
            scaling_config=ScalingConfig(
                num_workers=workers, use_gpu="GPU" in resources, resources_per_worker=resources
            ),
            run_config=RunConfig(storage_path=scratch, failure_config=FailureConfig(max_failures=_MOST_RESTARTS)),
        )
        try:
            trainer.fit()
        except TrainingFailedError as error:
            raise ModelError(f"The workers failed {_MOST_RESTARTS + 1} times. The last error:\n{error}") from None
        result, restarts = ray.get(keeper.outcome.remote())
        if isinstance(result, Exception):
            raise result
        states, curve = result
        states = [
            state and {name: array.copy() for name, array in state.items()} for state in states
        ]  # out of Ray's store
    final, earlier = (state and TorchScorer.restore(kind, settings, data.context, state) for state in states)
    for sentence in restarts:
        note(sentence)
    return Fitted(final, earlier, curve)


class _Keeper:
    """Holds what must outlive any worker: the checkpoint, the clock and the result."""

    def __init__(self, checkpoint: Checkpoint, deadline: float) -> None:
        self.checkpoint, self.deadline, self.result = checkpoint, deadline, None
        self.resumptions: list[str] = []

    def read(self) -> storage.Arrays | None:
        if arrays := self.checkpoint.read():
            self.resumptions.append(
                f"The workers resumed after {storage.to_json(arrays['position'])['updates']:,} steps."
            )
        return arrays

    def write(self, arrays: storage.Arrays) -> None:
        self.checkpoint.write(arrays)

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def finish(self, result: Any) -> None:
        self.result = result

    def outcome(self) -> tuple[Any, list[str]]:
        return self.result, self.resumptions


@dataclass(frozen=True)
class _Kept:
    keeper: Any

    def read(self) -> storage.Arrays | None:
        arrays = ray.get(self.keeper.read.remote())
        return arrays and {name: array.copy() for name, array in arrays.items()}

    def write(self, arrays: storage.Arrays) -> None:
        ray.get(self.keeper.write.remote(arrays))


def _work(job: dict[str, Any]) -> None:
    keeper = job["keeper"]
    deadline = time.monotonic() + ray.get(keeper.seconds_left.remote())
    run = Run(job["seed"], str(get_device()), deadline, _Kept(keeper), is_shared=True)
    result: Any
    try:
        kind, settings, data, holdout = ray.get(job["inputs"])
        fitted = fit_network(kind, settings, data, holdout, run)
        result = [fitted.scorer.state(), fitted.earlier and fitted.earlier.state()], fitted.curve
    except (InputError, ModelError) as error:  # starting again would not mend it
        result = error
    if ray.train.get_context().get_world_rank() == 0:
        ray.get(keeper.finish.remote(result))
