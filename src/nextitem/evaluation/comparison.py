"""Models side by side on the same test cases."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from nextitem import storage
from nextitem.data.batch import ExcludeSeen
from nextitem.data.catalogue import Catalogue
from nextitem.data.items import ItemTable, read_items
from nextitem.data.log import Log
from nextitem.data.reading import read
from nextitem.data.statistics import describe
from nextitem.data.summary import suited_protocol
from nextitem.errors import InputError, checked_count
from nextitem.evaluation.answers import Answers, Test
from nextitem.evaluation.cases import TestCases
from nextitem.evaluation.distances import REFERENCE_MODEL, Space
from nextitem.evaluation.entrants import Entrant, Models, entrants_of, with_shared
from nextitem.evaluation.journal import Journal
from nextitem.evaluation.protocols import splits
from nextitem.evaluation.results import Evaluation, Outcome, Setup
from nextitem.models import BASELINES, DEFAULT_MODEL, edition
from nextitem.progress import note
from nextitem.query import checked_seen_rule
from nextitem.ranking import checked_k
from nextitem.recommender import Recommender
from nextitem.similarity import checked_diversity
from nextitem.training.api import train
from nextitem.training.run import deadline_after


def evaluate(
    log: Any,
    models: Models = (DEFAULT_MODEL, *BASELINES),
    *,
    protocol: str | None = None,
    k: int | Iterable[int] = (10, 20),
    test_share: float | None = None,
    windows: int = 1,
    negatives: int | None = None,
    exclude_seen: ExcludeSeen | None = None,
    diversity: float | Iterable[float] = (),
    distances: bool = False,
    items: Any = None,
    seed: int = 0,
    seeds: int = 1,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    time_budget: float | str | None = None,
    device: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Evaluation:
    """Trains each model on one part of the log, and scores the lists that it gives for the other.

    A model is a name, a trained model or its file, a settings file, or a dict of `model`, `preset` and `settings`; a
    dict of models gives their labels. The preset and each setting go to the models that have them, and a setting
    written `model.name` goes to that model alone. Each is trained `seeds` times for each of `windows` successive test
    periods. The whole catalogue is ranked, unless `negatives` asks for a sample. Each `diversity` adds a row for every
    model that has item vectors. `distances` adds SDESR's metrics. An interrupted call resumes from the folder
    `checkpoint`, and its files there are removed at the end.
    """
    entrants = entrants_of(models)
    ks = sorted({checked_k(one) for one in (k if isinstance(k, Iterable) else [k])})
    if not entrants or not ks:
        raise InputError("Name at least one model and one k.")
    diversities = [checked_diversity(one) for one in (diversity if isinstance(diversity, Iterable) else [diversity])]
    seed = checked_count(seed, "The seed", 0)
    every_seed = list(range(seed, seed + checked_count(seeds, "seeds")))
    deadline_after(time_budget)
    saved = [one.saved for one in entrants if one.saved is not None]
    log = read(log, **saved[0].info.reading["options"]) if saved and not isinstance(log, Log) else read(log)
    items = None if items is None else read_items(items)

    protocol = protocol or ("newer" if saved and log.is_test is None else suited_protocol(log))
    parts = splits(log, protocol, test_share, seed, windows, saved, trains=len(saved) < len(entrants))
    statistics = describe(parts[-1].train.sequences, log.by_user)
    entrants = with_shared(entrants, statistics, preset, settings or {})
    usual_rule = saved[0].info.exclude_seen if saved else not statistics.revisits
    rule = checked_seen_rule(usual_rule if exclude_seen is None else exclude_seen)
    tests = [Test.of(log, part, ks, rule, negatives, seed, items, *saved[:1]) for part in parts]

    setup = Setup(
        protocol=protocol,
        test_share=parts[0].test_share,
        windows=[part.period() for part in parts],
        ks=ks,
        exclude_seen=rule,
        negatives=negatives,
        seeds=every_seed,
        time_budget=time_budget,
        several_targets=parts[0].several_targets,
        cold_items=None if parts[0].ranked is None else len(parts[0].ranked),
        data=described(log, items),
        versions={name: version(name) for name in ("nextitem", "numpy", "polars", "torch")},
    )
    shared = [vars(setup) | {"seeds": seed}, diversities, distances]
    journal = Journal(None if checkpoint is None else Path(checkpoint), shared)
    outcomes = _Comparison(entrants, diversities, distances, time_budget, device, journal).run(tests, every_seed)
    journal.close()
    cases = TestCases.of(tests)
    notes = list(dict.fromkeys(sentence for part in parts for sentence in part.notes))
    return Evaluation(setup, cases, outcomes, _titles(cases, outcomes, items, saved), notes)


def described(log: Log, items: ItemTable | None) -> dict[str, Any]:
    """The data's size, and fingerprints that follow the events as read, whatever file they came from."""
    arrays = log.sequences.arrays() | ({} if log.is_test is None else {"is_test": log.is_test})
    table = None
    if items is not None:
        vectors = {} if items.vectors is None else {"vectors": items.vectors}
        table = storage.fingerprint(
            [items.ids.values.cast(str).to_list(), items.titles, items.texts, items.tags], vectors
        )
    return {
        "events": len(log),
        "sequences": len(log.sequences),
        "items": len(log.item_ids),
        "fingerprint": storage.fingerprint([log.item_ids.values.cast(str).to_list(), log.by_user], arrays),
        "item_table_fingerprint": table,
    }


@dataclass(frozen=True, eq=False)
class _Comparison:
    entrants: list[Entrant]
    diversities: list[float]
    distances: bool
    time_budget: float | str | None
    device: str | None
    journal: Journal

    def run(self, tests: list[Test], seeds: list[int]) -> list[Outcome]:
        runs: dict[Entrant, dict[str, dict[int, list[Answers]]]] = {one: {} for one in self.entrants}
        for (window, test), seed in product(enumerate(tests), seeds):
            # A saved model has one seed, its own.
            due = [one for one in self.entrants if one.saved is None or seed == seeds[0]]
            stage = f", window {window + 1}" * (len(tests) > 1) + f", seed {seed}" * (len(seeds) > 1)
            for entrant, rows in self._round(due, test, seed, [window, seed], stage).items():
                for ending, answers in rows.items():
                    runs[entrant].setdefault(ending, defaultdict(list))[seed].append(answers)
        return [
            Outcome(one.label + ending, one.model, one.preset, whole)
            for one, rows in runs.items()
            for ending, by_seed in rows.items()
            if (whole := [windows for windows in by_seed.values() if len(windows) == len(tests)])
        ]

    def _round(
        self, entrants: list[Entrant], test: Test, seed: int, key: list[int], stage: str
    ) -> dict[Entrant, dict[str, Answers]]:
        """Each model once. With distances, the reference goes first, since the others are measured in its vectors."""
        reference = next((one for one in self.entrants if self.distances and one.model == REFERENCE_MODEL), None)
        jobs = {one: [*key, _identity(one), reference and _identity(reference)] for one in entrants}
        done = {one: rows for one in entrants if (rows := self.journal.finished(jobs[one]))}
        if done:
            note(f"Resuming{stage}, with the results of {', '.join(one.label for one in done)}")
        due = [one for one in entrants if one not in done]
        if not due:
            return done
        space = Space.of_table(test.items) if self.distances and reference is None else None
        for entrant in dict.fromkeys([reference, *due] if reference else due):
            model, seconds = entrant.saved, None
            if model is None:
                note(f"Training {entrant.label}{stage}")
                with self.journal.training(jobs[entrant]) as training:
                    model = self._trained(entrant, test, seed, training.checkpoint)
                seconds = training.seconds
            space = Space.of_model(model) if entrant is reference else space
            if entrant in due:
                degrees = self.diversities if self.diversities and model.item_directions is not None else []
                endings = {"": None} | {f", diversity {degree:g}": degree for degree in degrees}
                done[entrant] = {end: test.answered_by(model, seconds, one, space) for end, one in endings.items()}
                self.journal.record(jobs[entrant], done[entrant])
        return done

    def _trained(self, entrant: Entrant, test: Test, seed: int, checkpoint: Path | None) -> Recommender:
        return train(
            test.part.train,
            entrant.model,
            items=test.items,
            seed=seed,
            preset=entrant.preset,
            settings=entrant.settings,
            time_budget=self.time_budget,
            device=self.device,
            checkpoint=checkpoint,
        )


def _identity(entrant: Entrant) -> list[Any]:
    state = edition(entrant.model) if entrant.saved is None else storage.checksum(entrant.saved.scorer.state())
    return [entrant.model, entrant.preset, repr(sorted(entrant.settings.items())), state]


def _titles(
    cases: TestCases, outcomes: list[Outcome], items: ItemTable | None, saved: list[Recommender]
) -> dict[str, str]:
    """Of the items in the examples."""
    shown = [item for example in cases.examples for item in example.history + example.targets]
    shown += [item for outcome in outcomes for top in outcome.runs[0][-1].examples for item in top]
    titles = {}
    sources: list[Catalogue | ItemTable] = [*(model.catalogue for model in saved), *([items] if items else [])]
    for source in sources:
        for item, row in zip(shown, source.ids.indices(shown).tolist(), strict=True):
            if row >= 0 and source.titles and (title := source.titles[row]):
                titles[str(item)] = title
    return titles
