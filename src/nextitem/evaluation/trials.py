"""A search's trials, run by Optuna. Any number of processes may share one journal."""

import math
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend, JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from nextitem.errors import InputError, ModelError
from nextitem.evaluation.answers import Test
from nextitem.progress import note
from nextitem.settings import Between, Choice, Search, Settings, Times
from nextitem.training.api import train

_COUNTED = (TrialState.COMPLETE, TrialState.PRUNED)
_RANDOM_TRIALS = 6
# A trial stops when it trails the median of the finished ones, at the same share of its schedule.
_PRUNER = {"n_startup_trials": 3, "n_warmup_steps": 3, "n_min_trials": 2}


class _OutOfTime(Exception):
    pass


def journal_at(path: Path) -> BaseJournalBackend:
    return JournalFileBackend(str(path), JournalFileOpenLock(str(path)))


@dataclass(frozen=True, eq=False)
class Trials:
    name: str  # follows from the events and all below, so a journal can hold several searches
    choice: Choice  # what every trial shares
    defaults: Settings
    space: Search
    test: Test
    metric: str
    seed: int
    device: str | None

    def begin(self, journal: BaseJournalBackend) -> None:
        """Gives up the trials that a killed process left, and puts the defaults first."""
        study = self._study(journal)
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(trial.number, state=TrialState.FAIL)
        if done := study.get_trials(states=_COUNTED):
            note(f"Resuming after {len(done)} trials")
        if not any(
            trial.user_attrs.get("defaults") for trial in study.get_trials(states=[*_COUNTED, TrialState.WAITING])
        ):
            study.enqueue_trial({name: getattr(self.defaults, name) for name in self.space}, {"defaults": True})

    def run(self, journal: BaseJournalBackend, most: float, seconds: float, worker: int = 0) -> None:
        """Until there are `most` trials, every choice has been tried, or a typical trial would overrun the time."""
        deadline, study = time.monotonic() + seconds, self._study(journal, worker)
        distributions = {name: self._distribution(name) for name in self.space}
        choices = math.prod(len(getattr(one, "choices", ())) or math.inf for one in distributions.values())
        while len(tried := study.get_trials(False, [*_COUNTED, TrialState.RUNNING])) < most:
            if len({repr(sorted(one.params.items())) for one in tried}) >= choices:
                return
            lengths = [one.duration.total_seconds() for one in study.get_trials(False, _COUNTED) if one.duration]
            if time.monotonic() + statistics.median(lengths or [0]) >= deadline:
                return
            trial, value, state = study.ask(distributions), None, TrialState.FAIL
            try:
                value, state = self._score(study, trial, deadline), TrialState.COMPLETE
                note(f"Trial {trial.number + 1}: {self.choice.tuning['metric']} {value:.4f}")
            except (optuna.TrialPruned, InputError, ModelError) as reason:
                if trial.user_attrs.get("defaults"):
                    raise
                state = TrialState.PRUNED
                note(f"Trial {trial.number + 1} stopped. {reason}")
            except _OutOfTime:
                return
            finally:
                study.tell(trial, value, state)

    def best(self, journal: BaseJournalBackend) -> Choice | None:
        trials = self._study(journal).get_trials(False, _COUNTED)
        finished = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        first = next((trial for trial in finished if trial.user_attrs.get("defaults")), None)
        if first is None:
            return None
        best = max([first, *finished], key=lambda trial: trial.value or 0)
        found = {
            "best": best.value,
            "defaults": first.value,
            "trials": len(trials),
            "pruned": len(trials) - len(finished),
        }
        settings = self.choice.settings if best is first else self._settings(best.params)
        return self.choice.model_copy(update={"settings": settings, "tuning": found | self.choice.tuning})

    def _study(self, journal: BaseJournalBackend, worker: int = 0) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        shared: dict[str, Any] = {"study_name": self.name, "storage": JournalStorage(journal)}
        earlier = len(optuna.create_study(**shared, direction="maximize", load_if_exists=True).trials)
        # With the same seed again, a resumed search would draw its first trials a second time.
        sampler = optuna.samplers.TPESampler(
            seed=hash((self.seed, earlier, worker)) % 2**32, n_startup_trials=_RANDOM_TRIALS
        )
        return optuna.load_study(**shared, sampler=sampler, pruner=optuna.pruners.MedianPruner(**_PRUNER))

    def _distribution(self, name: str) -> BaseDistribution:
        """It always holds the default."""
        values, default = self.space[name], getattr(self.defaults, name)
        if not isinstance(values, Between | Times):
            return CategoricalDistribution([*dict.fromkeys([*values, default])])
        is_relative = isinstance(values, Times)
        bounds = [default, *(bound * (default if is_relative else 1) for bound in values)]
        if type(self.defaults).model_fields[name].annotation is int:
            return IntDistribution(max(round(min(bounds)), is_relative), round(max(bounds)), log=is_relative)
        return FloatDistribution(min(bounds), max(bounds), log=is_relative)

    def _settings(self, drawn: dict[str, Any]) -> dict[str, Any]:
        rounded = {name: float(f"{value:.3g}") if isinstance(value, float) else value for name, value in drawn.items()}
        return self.choice.settings | rounded

    def _score(self, study: optuna.Study, trial: optuna.Trial, deadline: float) -> float:
        choice, is_first, scores = self.choice, trial.user_attrs.get("defaults"), []
        for earlier in study.get_trials(False, [TrialState.COMPLETE]):
            if earlier.params == trial.params and earlier.value is not None and not is_first:
                return earlier.value

        def watch(epoch: int, score: float) -> None:
            if time.monotonic() > deadline:
                raise _OutOfTime
            scores.append(score)
            trial.report(score, len(scores))
            if not is_first and trial.should_prune():
                raise optuna.TrialPruned(f"It trailed the earlier trials in epoch {epoch}.")

        settings = choice.settings if is_first else self._settings(trial.params)
        options: dict[str, Any] = {"items": self.test.items, "seed": self.seed, "device": self.device, "watch": watch}
        model = train(self.test.part.train, choice.model, preset=choice.preset, settings=settings, **options)
        return self.test.score(model, self.metric)
