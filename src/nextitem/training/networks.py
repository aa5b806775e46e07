"""Fitting a network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from nextitem.data.stream import Stream
from nextitem.data.training_data import TrainingData
from nextitem.errors import InputError
from nextitem.models.scorer import Scorer
from nextitem.models.torch_scorer import TorchScorer, load_state
from nextitem.nn.network import Network
from nextitem.settings import LoopSettings, NetworkSettings
from nextitem.training.holdout import Holdout
from nextitem.training.loop import Trainer, choose_device
from nextitem.training.recipes import Fitted
from nextitem.training.rehearsal import Rehearsal
from nextitem.training.run import Run
from nextitem.training.team import Team

_STOPPING_SCORES = 150_000_000  # cases times items, at each validation
_UPDATE_EPOCHS, _UPDATE_RATE, _UPDATE_FLOOR = 4, 0.7, 1.0


@contextmanager
def seeded(run: Run) -> Iterator[torch.device]:
    """Yields the run's device, and leaves the caller's own random state as it was."""
    device = choose_device(run.device)
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(run.seed)
        yield device


def fit_network(
    kind: type[Network], settings: NetworkSettings, data: TrainingData, holdout: Holdout | None, run: Run
) -> Fitted:
    if run.cluster is not None:
        from nextitem.training.on_ray import fit_on

        return fit_on(run.cluster, kind, settings, data, holdout, run)
    with seeded(run) as device:
        team = Team.joined(device) if run.is_shared else Team()
        # The team's step is as large as one worker's would be, so no other setting need change.
        settings = settings.model_copy(update={"batch_size": -(-settings.batch_size // team.size)})
        network = kind(settings, data.context).to(device)
        return _train(network, settings, partial(team.stream, network.stream), data, holdout, run, team)


def refit_network(
    settings: NetworkSettings, old: Scorer, data: TrainingData, holdout: Holdout | None, run: Run
) -> Fitted:
    """A few gentle passes from the old weights, with rows added for new items and users."""
    if not isinstance(old, TorchScorer):
        raise InputError("An exported model cannot learn. Update the original, and export it again.")
    gentle = {
        "epochs": min(settings.epochs, _UPDATE_EPOCHS),
        "learning_rate": settings.learning_rate * _UPDATE_RATE,
        # With no history of its gradients, a row that is only ever a negative would be pushed at the full rate.
        "table_floor": _UPDATE_FLOOR,
        "schedule": "anneal",
        "closing_share": 0.5,
    }
    with seeded(run) as device:
        network = old.network.grown(data).to(device)
        return _train(
            network, settings.model_copy(update=gentle), partial(Rehearsal, network), data, holdout, run, Team()
        )


def _train(
    network: Network,
    settings: LoopSettings,
    stream: Callable[[TrainingData, np.ndarray | None], Stream],
    data: TrainingData,
    holdout: Holdout | None,
    run: Run,
    team: Team,
) -> Fitted:
    """The final scorer lies on the CPU, where single requests are answered fastest."""
    network.prepare(holdout.earlier if holdout else data)
    trainer = Trainer(network, settings, run, team=team)
    if holdout is None:
        trainer.fit(stream(data, None))
        return Fitted(TorchScorer(network.cpu()))

    cases = holdout.cases.sample(min(max(_STOPPING_SCORES // data.items, 2000), holdout.most_scored))
    first, last, weights = holdout.earlier, data, np.where(holdout.is_held_out, settings.emphasis, 1).astype(np.float32)
    if settings.epochs == 1 and data.is_new is None and (halves := _one_pass(data, holdout, settings, run.seed)):
        first, last, weights = data.without(~halves[0]), data.without(~halves[1]), weights[halves[1]]
    best = trainer.learn(stream(first, None), lambda: holdout.score(TorchScorer(network), cases))
    network.prepare(data)
    trainer.take_in(stream(last, weights))

    earlier = type(network)(network.settings, data.context)
    load_state(earlier, best)
    return Fitted(TorchScorer(network.cpu()), TorchScorer(earlier.to(trainer.device)), trainer.at.curve)


def _one_pass(
    data: TrainingData, holdout: Holdout, settings: LoopSettings, seed: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """[events] those of each phase, where the two share a single pass. None if the first would have no target."""
    sequences, owners = data.sequences, data.sequences.owners
    is_last = np.random.default_rng(seed).random(len(sequences)) < settings.closing_share
    is_first = ~is_last[owners] & ~holdout.is_held_out
    is_last[owners[holdout.is_held_out]] = True
    return (is_first, is_last[owners]) if (is_first & sequences.is_target()).any() else None
