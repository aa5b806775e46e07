"""The recipe of `auto`: the network, then the ranker, then a check against the count models."""

import numpy as np
import torch

from nextitem.data.batch import Batch
from nextitem.data.splits import Cases
from nextitem.data.statistics import describe
from nextitem.data.training_data import TrainingData
from nextitem.metrics import gains
from nextitem.models import find
from nextitem.models.auto.counts import Counts
from nextitem.models.auto.features import ALL_FLOORS
from nextitem.models.auto.network import AutoNetwork
from nextitem.models.auto.scorer import Auto
from nextitem.models.auto.settings import AutoSettings
from nextitem.models.auto.shortlist import Shortlister, Shortlists
from nextitem.models.scorer import Scorer
from nextitem.models.torch_scorer import TorchScorer
from nextitem.progress import bar
from nextitem.ranking import NO_ITEM
from nextitem.training.assembly import HISTORIES_TRIED
from nextitem.training.holdout import REPORTED_DEPTH, Holdout
from nextitem.training.networks import fit_network, refit_network
from nextitem.training.ranker import Examples, fit_ranker
from nextitem.training.recipes import Fitted
from nextitem.training.run import Run

FEWEST_TARGETS = 1000
_FEWEST_LISTS = 50
_CHECKED_SHARE, _MOST_CHECKED = 0.2, 4000
_NETWORKS_SHARE_OF_TIME = 0.7
_TOLERATED_LOSS = 0.03


def fit_auto(settings: AutoSettings, data: TrainingData, holdout: Holdout | None, run: Run) -> Fitted:
    targets = int(data.sequences.is_target().sum())
    if targets < FEWEST_TARGETS:
        reason = f"The log has {targets:,} events that follow another, and a network needs {FEWEST_TARGETS:,}"
        # A handful of cases would choose by chance, and neighbours are the safest guess.
        best = _best_baseline(holdout, None)[0] if holdout and len(holdout.cases) >= _FEWEST_LISTS else None
        return _counts_instead(best or "sessionknn", reason, data, holdout)

    wants_ranker = settings.ranker and holdout is not None
    network = fit_network(
        AutoNetwork, settings, data, holdout, run.within(_NETWORKS_SHARE_OF_TIME if wants_ranker else 1)
    )
    final = _stages(settings, network.scorer, data)
    if holdout is None or network.earlier is None:
        alone = ["No events are held out for the ranker to learn from, so the network ranks alone."]
        return Fitted(final, notes=alone if settings.ranker else [])
    earlier = _stages(settings, network.earlier, holdout.earlier)
    if not settings.ranker:
        return Fitted(final, earlier, network.curve)

    fair_cases = _add_ranker(earlier, final, holdout, Run(run.seed, "cpu" if run.cluster else run.device, run.deadline))
    baseline, baseline_gains = _best_baseline(holdout, fair_cases)
    lead = baseline_gains - _gains(holdout, earlier, fair_cases)
    if lead.mean() > max(lead.std() / np.sqrt(len(lead)), _TOLERATED_LOSS * baseline_gains.mean()):
        return _counts_instead(baseline, "Counts beat the network on the held-out events", data, holdout)
    return Fitted(final, earlier, network.curve, fair_cases)


def refit_auto(settings: AutoSettings, old: Auto, data: TrainingData, holdout: Holdout | None, run: Run) -> Fitted:
    """The network and the counts take the new events in. The ranker, which knows no item by name, stays."""
    network = refit_network(settings, old.network, data, holdout, run)

    def with_ranker(first_stage: Scorer, data: TrainingData) -> Auto:
        scorer = _stages(settings, first_stage, data, old.shortlister.counts)
        scorer.ranker = old.ranker
        return scorer

    earlier = with_ranker(network.earlier, holdout.earlier) if network.earlier and holdout else None
    return Fitted(with_ranker(network.scorer, data), earlier, network.curve)


def _stages(settings: AutoSettings, first_stage: Scorer, data: TrainingData, before: Counts | None = None) -> Auto:
    """The network, with vectors for the items that have no events, and the counts. It has no ranker yet."""
    assert isinstance(first_stage, TorchScorer) and isinstance(first_stage.network, AutoNetwork)
    counts = Counts.of(data, before)
    first_stage.network.lend_vectors(counts.content)
    first_stage = TorchScorer(first_stage.network) if len(first_stage.network.borrowers) else first_stage
    return Auto(first_stage, Shortlister(settings, data.context, counts), {})


def _add_ranker(earlier: Auto, final: Auto, holdout: Holdout, run: Run) -> Cases | None:
    """Gives both a ranker, unless too few targets reach a shortlist. Returns the cases that neither stage has seen."""
    random = np.random.default_rng(run.seed)
    cases = holdout.cases[random.permutation(len(holdout.cases))]
    earlier.build_index(cases[:HISTORIES_TRIED].histories())  # the ranker learns from the shortlists that it will meet
    examples, found, tried = _examples(earlier, holdout, cases, run.within(0.4))
    # Whole sequences are checked on: their cases are too alike to be split.
    share = min(_CHECKED_SHARE, _MOST_CHECKED / tried)
    is_checked = (random.random(len(cases.sequences)) < share)[cases.owners]
    if len(np.unique(cases.owners)) < _FEWEST_LISTS:
        is_checked = random.random(len(cases)) < share
    if len(found) < _FEWEST_LISTS or len(np.unique(is_checked[found])) < 2:
        return None
    settings = final.shortlister.settings
    earlier.ranker, final.ranker = fit_ranker(settings, examples, is_checked[found], run.within(0.6))
    return cases[is_checked]


def _examples(earlier: Auto, holdout: Holdout, cases: Cases, run: Run) -> tuple[Examples[np.ndarray], np.ndarray, int]:
    """The shortlists that hold their target, the cases that they are of, and how many cases there was time for."""
    size = min(earlier.shortlister.settings.shortlist, holdout.earlier.items)
    shape = (len(cases), size)
    examples = Examples(
        np.empty((*shape, len(ALL_FLOORS)), np.float16), np.empty(shape, bool), np.empty(len(cases), int)
    )
    found, tried, kept = [], 0, 0

    def shortlist(batch: Batch, targets: np.ndarray) -> tuple[Shortlists, np.ndarray]:
        return earlier.shortlists(batch)[0], targets

    with bar("Shortlists") as show:
        for (items, features), targets in holdout.over(cases, shortlist):
            rows, slots = np.nonzero((items == targets[:, None]) & (items != NO_ITEM))
            part = slice(kept, kept + len(rows))
            # PyTorch's conversion is vectorised, and several times as fast as NumPy's.
            torch.from_numpy(examples.features[part]).copy_(torch.from_numpy(features[rows]))
            examples.is_listed[part], examples.targets[part] = items[rows] != NO_ITEM, slots
            found.append(tried + rows)
            tried, kept = tried + len(targets), part.stop
            show(tried / len(cases))
            if run.seconds_left <= 0 and kept >= 10 * _FEWEST_LISTS:
                break
    return Examples(*(array[:kept] for array in examples)), np.concatenate(found), tried


def _gains(holdout: Holdout, scorer: Scorer, cases: Cases | None) -> np.ndarray:
    return gains("ndcg", holdout.reported_ranks(scorer, cases), REPORTED_DEPTH)


def _best_baseline(holdout: Holdout, cases: Cases | None) -> tuple[str, np.ndarray]:
    results = {name: _gains(holdout, scorer, cases) for name, scorer in holdout.baselines.items()}
    return max(reversed(results.items()), key=lambda result: result[1].mean())


def _counts_instead(model: str, reason: str, data: TrainingData, holdout: Holdout | None) -> Fitted:
    kind = find(model)
    settings = kind.Settings.resolve(describe(data.sequences, data.by_user))
    earlier = holdout.baselines[model] if holdout else None
    notes = [f"{reason}, so auto is {model}."]
    if not data.counts.all():
        notes.append("It reads no text, so the items with no events rank last.")
    return Fitted(kind.fit(settings, data), earlier, stand_in=(model, settings), notes=notes)
