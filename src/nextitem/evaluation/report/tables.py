"""The tables and sentences that the terminal, Markdown and the page share. Cells are plain text."""

from typing import Any, NamedTuple

import numpy as np

from nextitem.evaluation.paired import FEWEST_SEQUENCES, RESAMPLES
from nextitem.evaluation.results import Evaluation

_SEEN = {True: "left out", False: "allowed", "last": "allowed, but for the last"}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    best: frozenset[tuple[int, int]] = frozenset()  # row, column


def headline(evaluation: Evaluation) -> str:
    setup, cases = evaluation.setup, evaluation.cases
    windows = f" in {len(setup.windows)} windows" * (len(setup.windows) > 1)
    return (
        f"Protocol {setup.protocol}: {len(cases):,} cases{windows}, {cases.repeats.sum():,} of them repeats. "
        f"Seen items are {_SEEN[setup.exclude_seen]}."
    )


def brief(evaluation: Evaluation) -> list[Table]:
    """What fits a terminal."""
    tables = [quality(evaluation, k) for k in evaluation.setup.ks]
    tables += [distances(evaluation, k) for k in evaluation.setup.ks]
    shown = [
        by
        for by in ("target", "window")
        if by in evaluation.cases.groups and evaluation.cases.groups[by].n_unique() > 1
    ]
    tables += [breakdown(evaluation, by) for by in shown]
    return [table for table in [*tables, paired(evaluation)] if table.rows]


def quality(evaluation: Evaluation, k: int) -> Table:
    metrics = [name for name in evaluation.metrics if name.endswith(f"@{k}")]
    table = _figures(evaluation, [*metrics, evaluation.metric_name("coverage", k)])
    for row, outcome in zip(table.rows, evaluation.outcomes, strict=True):
        row.append("saved" if outcome.train_seconds is None else f"{outcome.train_seconds:,.1f} s")
    return Table(
        [*table.header, "training"], table.rows, frozenset(cell for cell in table.best if cell[1] <= len(metrics))
    )


def exposure(evaluation: Evaluation, k: int) -> Table:
    names = [evaluation.metric_name(name) for name in evaluation.outcomes[0].mean("exposure") if name.endswith(f"@{k}")]
    table = _figures(evaluation, names)
    for row, outcome in zip(table.rows, evaluation.outcomes, strict=True):
        row.append(f"{outcome.lists_per_second:,.0f}")
    return Table([*table.header, "lists a second"], table.rows)


def distances(evaluation: Evaluation, k: int) -> Table:
    """A list can be near its targets and hold none, so the hit rate stands beside them."""
    names = [name for name in evaluation.outcomes[0].mean("distances") if name.endswith(f"@{k}")]
    table = _figures(evaluation, [evaluation.metric_name(name) for name in [f"hit@{k}", *names]])
    return Table(table.header, table.rows if names else [])


def paired(evaluation: Evaluation) -> Table:
    """Each model against the best."""
    metric = evaluation.main_metric
    best = max((one.label for one in evaluation.outcomes), key=lambda label: evaluation.value(label, metric))
    rows = [
        [row["model"], f"{row['lead']:+.4f}", *(["too few sequences", ""] if row["p"] is None else _chance(row))]
        for row in evaluation.tests.filter(against=best, metric=metric).to_dicts()
    ]
    return Table(["model", f"{metric} against {best}", "95% interval", "p"], rows)


def breakdown(evaluation: Evaluation, by: str) -> Table:
    metric = evaluation.main_metric
    figures = evaluation.breakdown.filter(by=by, metric=metric)
    groups = figures.unique("group", maintain_order=True)
    values = figures.pivot("group", index="model", values="value")
    header = [f"{metric} by {by}", *(f"{group} ({cases:,})" for group, cases in groups["group", "cases"].rows())]
    rows = [[model, *(f"{value:.4f}" for value in own)] for model, *own in values.rows()]
    return Table(header, rows, _best_cells(values.drop("model").to_numpy()))


def remarks(evaluation: Evaluation) -> list[str]:
    setup, sentences = evaluation.setup, ["± is the wider side of a 95% interval over sequences."]
    if len(setup.seeds) > 1:
        sentences.append(f"Figures are means over {len(setup.seeds)} seeds, and sd is their standard deviation.")
    if len(evaluation.outcomes) > 1 and len(np.unique(evaluation.cases.sequences)) >= FEWEST_SEQUENCES:
        sentences.append(f"p is from {RESAMPLES:,} resamples of whole sequences, for each pair alone.")
    if setup.several_targets:
        lists = evaluation.cases.lists[-1] + 1
        sentences.append(f"Each of {lists:,} lists is scored against all of its sequence's targets.")
    if cold := setup.cold_items:
        k, ranked = setup.ks[0], min(cold, 1 + (setup.negatives or cold))
        sentences.append(
            f"Lists hold only the {cold:,} withheld items. Chance gives a hit@{k} of {min(k / ranked, 1):.4f}."
        )
    if unknown := max(outcome.unknown_targets for outcome in evaluation.outcomes):
        sentences.append(f"{unknown:,} targets have no training events. A model that cannot list one misses it.")
    return sentences + evaluation.notes


def provenance(evaluation: Evaluation) -> list[tuple[str, str]]:
    setup, data = evaluation.setup, evaluation.setup.data
    periods = [
        f"{window['train_events']:,} earlier events, {window['cases']:,} cases"
        + (f" from {window['from']} to {window['to']}" if "from" in window else "")
        for window in setup.windows
    ]
    facts = {
        "Protocol": setup.protocol + (f", test share {setup.test_share:g}" if setup.test_share else ""),
        "Split": "; ".join(periods),
        "Ranked": "The whole catalogue"
        if setup.negatives is None
        else f"The targets and {setup.negatives:,} sampled items",
        "Seen items": _SEEN[setup.exclude_seen].capitalize(),
        "Seeds": ", ".join(map(str, setup.seeds)),
        "Time budget": setup.time_budget,
        "Data": f"{data['events']:,} events, {data['sequences']:,} sequences, {data['items']:,} items",
        "Data fingerprint": data["fingerprint"],
        "Item table fingerprint": data["item_table_fingerprint"],
        "Versions": ", ".join(f"{name} {version}" for name, version in setup.versions.items()),
    }
    return [(name, str(value)) for name, value in facts.items() if value is not None]


def _figures(evaluation: Evaluation, metrics: list[str]) -> Table:
    found = {(row["model"], row["metric"]): row for row in evaluation.table.filter(targets="all").to_dicts()}
    labels = [outcome.label for outcome in evaluation.outcomes]
    figures = [[found.get((label, metric)) for metric in metrics] for label in labels]
    values = np.array([[-np.inf if one is None else one["value"] for one in row] for row in figures])
    rows = [[label, *map(_cell, row)] for label, row in zip(labels, figures, strict=True)]
    return Table(["model", *metrics], rows, _best_cells(values))


def _best_cells(values: np.ndarray) -> frozenset[tuple[int, int]]:
    is_best = (values == values.max(0)) & (values > values.min(0))
    return frozenset((row, column + 1) for row, column in np.argwhere(is_best).tolist())


def _cell(figure: dict[str, Any] | None) -> str:
    if figure is None or figure["low"] is None:
        return "" if figure is None else f"{figure['value']:.3f}"
    spread = "" if figure["seed_sd"] is None else f" (sd {figure['seed_sd']:.4f})"
    return (
        f"{figure['value']:.4f} ±{max(figure['high'] - figure['value'], figure['value'] - figure['low']):.4f}{spread}"
    )


def _chance(test: dict[str, Any]) -> list[str]:
    return [f"{test['low']:+.4f} to {test['high']:+.4f}", "< 0.001" if test["p"] < 0.001 else f"{test['p']:.3f}"]
