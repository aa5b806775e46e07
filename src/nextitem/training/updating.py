"""Taking new events into a trained model, without its old log."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from nextitem.data.ids import UNKNOWN, Id
from nextitem.data.log import Log
from nextitem.data.merging import merge
from nextitem.data.reading import read
from nextitem.data.training_data import MOST_RECENT_EVENTS, Context
from nextitem.errors import InputError, WorseModelError
from nextitem.metrics import MISSED, gains
from nextitem.models import find
from nextitem.models.scorer import ONNX_GRAPH, restore
from nextitem.progress import note
from nextitem.recommender import Recommender
from nextitem.training.assembly import REPORTED_K, assemble, gather, quality_report
from nextitem.training.holdout import Holdout
from nextitem.training.recipes import Fitted, refit
from nextitem.training.run import Run

_CHECKED_SHARE = 0.25  # of the new events
_TOLERATED_LOSS, _STANDARD_ERRORS = 0.03, 3.0


def update(
    model: Recommender, log: Any, *, items: Any = None, force: bool = False, device: str | None = None
) -> Recommender:
    """A model that has also learnt from the events of `log` that `model` has not counted. `model` is unchanged.

    `log` is read as the model's own log was, and `items` is the whole item table as it stands now. If the result is
    clearly worse than `model` on the newest events, WorseModelError is raised, unless `force` is true.
    """
    info = model.info
    new = log if isinstance(log, Log) else read(log, **info.reading["options"])
    stored = model.stored
    if new.by_user != stored.by_user or (new.sequences.times is None) != (stored.sequences.times is None):
        raise InputError(
            f"The model learnt from the columns {info.reading['roles']}, and the new events have {new.reading.roles}. "
            "Give them the same session, user and time columns, or train afresh."
        )
    times, is_cut = stored.sequences.times, info.statistics["events"] > MOST_RECENT_EVENTS
    merged = merge(stored, new, int(times.min()) if is_cut and times is not None and len(times) else None)
    added = int(merged.is_new.sum())
    note(f"{added:,} of the {len(new):,} events are new; the model has counted the others already.")
    if not added and items is None:
        return model

    kind = find(info.model)
    catalogue, data, notes = gather(merged.log, items, kind.reads_item_table, model.catalogue)
    data = replace(
        data, is_new=merged.is_new, counts_before=np.pad(model.popularity, (0, data.items - len(model.catalogue)))
    )
    holdout = Holdout.of(data, _CHECKED_SHARE * added / len(merged.is_new), info.exclude_seen)
    run = Run((info.seed + info.statistics["events"]) % 2**63, device)
    fitted = refit(info.model, kind.Settings(**info.settings), model.scorer, data, holdout, run)
    held_out = _compare(model, fitted, holdout, force) if holdout else {}
    if info.statistics["targets"] and not holdout:
        notes.append("There are too few new events to check the updated model against the old one.")
    targets = int((merged.is_new & data.sequences.is_target()).sum())
    grown = {"events": info.statistics["events"] + added, "targets": info.statistics["targets"] + targets}
    statistics = info.statistics | grown | {"items": int(np.count_nonzero(data.counts))}
    reading = asdict(new.reading) | {"options": info.reading["options"]}
    info = replace(info, statistics=statistics, reading=reading, held_out=held_out, notes=notes)
    return assemble(info, catalogue, fitted.scorer, merged.log, data)


def _compare(old: Recommender, fitted: Fitted, holdout: Holdout, force: bool) -> dict[str, Any]:
    """Both models' quality on the newest events, which neither has seen."""
    assert fitted.earlier is not None

    def up_to(known: int, size: int) -> np.ndarray:
        return np.where(np.arange(size) < known, np.arange(size), UNKNOWN).astype(np.int32)

    cases, data = holdout.reported_cases(), holdout.earlier
    as_known = cases.translate(up_to(len(old.catalogue), data.items), up_to(len(old.users or ()), data.users))
    ranks = {"updated": holdout.ranks(fitted.earlier, cases, REPORTED_K), "previous": np.full(len(cases), MISSED)}
    if (answerable := as_known.lengths > 0).any():
        ranks["previous"][answerable] = holdout.ranks(old.scorer, as_known[answerable], REPORTED_K)
    after, before = (gains("ndcg", own, REPORTED_K) for own in ranks.values())
    noise = _STANDARD_ERRORS * np.sqrt(
        np.square(np.bincount(cases.owners, before - after - (before - after).mean())).sum()
    )
    if not force and (before - after).sum() > max(noise, _TOLERATED_LOSS * before.sum()):
        raise WorseModelError(
            f"The updated model is worse on the newest {len(cases):,} events: NDCG@{REPORTED_K} {after.mean():.4f}, "
            f"against {before.mean():.4f}. The old model stands. Check the new events, or pass --force."
        )
    return quality_report(ranks, fitted.curve)


def forget(model: Recommender, visitors: Iterable[Id]) -> Recommender:
    """The model without these users' ids, stored events and vectors. Where the log had no users, name sessions."""
    names = [str(visitors)] if isinstance(visitors, str | int) else [*map(str, visitors)]
    recent, users, state = model.recent, model.users, model.scorer.state()
    if users is None or recent.users is None:
        stored = model.recent_ids.cast(str)
        missing, is_gone = set(names) - set(stored), stored.is_in(names).to_numpy()
    else:
        indices = users.indices(names)
        missing, is_gone = {*np.array(names)[indices == UNKNOWN]}, np.isin(recent.users, indices[indices != UNKNOWN])
        kept = np.setdiff1d(np.arange(len(users)), indices)
        if len(kept) < len(users) and any(name.endswith(ONNX_GRAPH) for name in state):
            raise InputError("An exported model cannot be changed. Forget the user in the original, and export again.")
        moved = np.full(len(users) + 1, UNKNOWN, np.int32)
        moved[kept] = np.arange(len(kept))
        recent, users = replace(recent, users=moved[recent.users]), users.take(kept)
        state = {name: array[kept] if name.endswith("users.weight") else array for name, array in state.items()}
    if missing:
        note(f"The model holds nothing of: {', '.join(sorted(missing))}.")
    survivors = np.flatnonzero(~is_gone)
    context = Context(len(model.catalogue), len(users or ()), model.info.by_user, recent.take(survivors))
    scorer = restore(model.info.model, model.info.settings, context, state)
    return replace(
        model, scorer=scorer, recent=context.recent, recent_ids=model.recent_ids.gather(survivors), users=users
    )
