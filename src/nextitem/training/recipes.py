"""How each kind of model is fitted."""

from dataclasses import dataclass, field
from typing import Any

from nextitem.data.splits import Cases
from nextitem.data.training_data import TrainingData
from nextitem.models import find
from nextitem.models.auto.scorer import Auto
from nextitem.models.counts.model import CountModel
from nextitem.models.scorer import Scorer
from nextitem.settings import Settings
from nextitem.training.holdout import Holdout
from nextitem.training.run import Run


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer  # has learnt from every event
    earlier: Scorer | None = None  # from before the held-out events were taken in
    curve: list[tuple[int, float]] = field(default_factory=list)
    fair_cases: Cases | None = None  # the held-out cases that `earlier` was not fitted on, if not all
    stand_in: tuple[str, Settings] | None = None  # the model that was fitted in place of the one asked for
    notes: list[str] = field(default_factory=list)


def fit(model: str, settings: Any, data: TrainingData, holdout: Holdout | None, run: Run) -> Fitted:
    kind = find(model)
    if issubclass(kind, CountModel):
        return Fitted(kind.fit(settings, data), kind.fit(settings, holdout.earlier) if holdout else None)
    # Imported here, so that count models train without the second that PyTorch takes to load.
    if kind is Auto:
        from nextitem.training.auto import fit_auto

        return fit_auto(settings, data, holdout, run)
    from nextitem.training.networks import fit_network

    return fit_network(kind, settings, data, holdout, run)


def refit(model: str, settings: Any, old: Scorer, data: TrainingData, holdout: Holdout | None, run: Run) -> Fitted:
    """Goes on from a trained scorer, with the events that `data` marks as new."""
    kind = find(model)
    if issubclass(kind, CountModel):
        earlier = kind.fit(settings, holdout.earlier, old.state()) if holdout else None
        return Fitted(kind.fit(settings, data, old.state()), earlier)
    if isinstance(old, Auto):
        from nextitem.training.auto import refit_auto

        return refit_auto(settings, old, data, holdout, run)
    from nextitem.training.networks import refit_network

    return refit_network(settings, old, data, holdout, run)
