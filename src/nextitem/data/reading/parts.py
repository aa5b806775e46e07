"""Which tables of a source make up the log."""

import re
from dataclasses import replace

from nextitem.data.reading.events import Part
from nextitem.data.reading.layouts import named_by_layout, with_joined_date, with_lists_as_rows
from nextitem.data.reading.options import Options
from nextitem.data.reading.roles import MissingRole, find_log_roles, listed
from nextitem.data.reading.sources import Source, open_tables
from nextitem.data.reading.table import Hints
from nextitem.errors import InputError

_MAIN_LOG = r"view|click|event|interaction|rating|\.inter"


def find_parts(source: Source, test: Source | None, hints: Hints, options: Options) -> tuple[list[Part], list[str]]:
    notes: list[str] = []
    parts = _parts_of(source, hints, options, notes)
    if test is not None:
        parts += [replace(part, is_test=True) for part in _parts_of(test, hints, options, notes)]
    elif "split" not in options.columns and "split" not in parts[0].columns:
        parts = _split_by_name(parts, notes)
    for part in parts:
        if _kind(part) != _kind(parts[0]):
            raise InputError(
                f"{part.table.name} has columns for {', '.join(_kind(part))}, but {parts[0].table.name} for "
                f"{', '.join(_kind(parts[0]))}. The files of one log must match; turn a role off as in --time none."
            )
    return parts, notes


def _kind(part: Part) -> tuple[str, ...]:
    """The roles that files must share to be read as one."""
    return tuple(role for role in ("item", "session", "user", "time", "date", "position") if role in part.columns)


def _parts_of(source: Source, hints: Hints, options: Options, notes: list[str]) -> list[Part]:
    tables, passed_over = open_tables(source, hints)
    notes += passed_over
    all_wanted = isinstance(source, list | tuple) and len(tables) == len(source)
    kinds: dict[frozenset[str], list[tuple[Part, list[str]]]] = {}
    refusals = []
    for table in tables:
        table = with_joined_date(table) if table.has_header else named_by_layout(table, options.columns, hints)
        try:
            roles = find_log_roles(table, options.columns)
        except MissingRole as refusal:
            if all_wanted:
                raise
            refusals.append((table.has_header, table.size, refusal))
            continue
        table = with_lists_as_rows(table, roles.columns)
        kind = frozenset(() if all_wanted else roles.columns.keys() - {"robot", "quantity"})
        kinds.setdefault(kind, []).append((Part(table, roles.columns), table.notes + roles.notes))
    if not kinds:
        raise max(refusals, key=lambda refusal: refusal[:2])[2]

    chosen = max(kinds.values(), key=lambda kind: _merit([part for part, _ in kind]))
    parts = [part for part, _ in chosen]
    notes += [note for _, remarks in chosen for note in remarks]
    names = {part.table.name for part in parts}
    if others := [table.name for table in tables if table.name not in names]:
        _refuse_gaps(names, others)
        notes.append(f"Not read, as their columns are not those of {parts[0].table.name}: {listed(others)}.")
    return parts


def _merit(parts: list[Part]) -> tuple[bool, bool, int]:
    """Of files of different kinds, the log is the one with a header, then with a log's name, then the largest."""
    is_named = any(re.search(_MAIN_LOG, part.table.name.lower()) for part in parts)
    return parts[0].table.has_header, is_named, sum(part.table.size for part in parts)


def _refuse_gaps(read: set[str], others: list[str]) -> None:
    """A file that is named as one of a series belongs to it, and leaving it out would lose its events."""
    series = {re.sub(r"\d+", "0", name): name for name in read}
    for name in others:
        if sibling := series.get(re.sub(r"\d+", "0", name)) if ", sheet " not in name else None:
            raise InputError(
                f"{name} has other columns than {sibling}, so they cannot be read as one log. Give them the same "
                "header, or choose the files with a glob."
            )


def _split_by_name(parts: list[Part], notes: list[str]) -> list[Part]:
    words = [set(re.split(r"[^a-z]+", part.table.name.lower())) for part in parts]
    tests = [bool(names & {"test", "testing"}) and "train" not in names for names in words]
    if not any(tests) or all(tests) or not any(names & {"train", "training"} for names in words):
        return parts
    parts = sorted(
        (replace(part, is_test=test) for part, test in zip(parts, tests, strict=True)), key=lambda p: p.is_test
    )
    named = listed([part.table.name for part in parts if part.is_test])
    notes.append(f"The test events are those of {named}; --split none reads all files alike.")
    return parts
