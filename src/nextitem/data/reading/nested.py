"""Tables whose cells hold records or lists, as flat rows."""

import polars as pl

from nextitem.data.reading.roles import LOG_ROLES, spellings
from nextitem.data.reading.table import Hints
from nextitem.errors import InputError

MAX_DEPTH = 32
TOO_DEEP = f"records are nested more than {MAX_DEPTH} levels deep. Export flatter ones."


def flatten(frame: pl.LazyFrame, source: str, hints: Hints) -> pl.LazyFrame:
    """Records become columns named `outer.inner`, and the list that holds the items becomes rows."""
    if max(map(_depth, frame.collect_schema().dtypes()), default=0) > MAX_DEPTH:
        raise InputError(f"{source}: {TOO_DEEP}")
    while True:
        schema = frame.collect_schema()
        if records := [name for name, dtype in schema.items() if isinstance(dtype, pl.Struct)]:
            frame = frame.unnest(pl.selectors.by_name(records), separator=".")
        elif parameters := [name for name, dtype in schema.items() if _is_parameters(dtype)]:
            frame = _with_parameters(frame, parameters[0], hints)
        elif not hints.keeps_lists and (lists := _event_lists(schema, hints)):
            frame = frame.explode(pl.selectors.by_name(lists), empty_as_null=True)
        else:
            return frame


def _depth(dtype: object) -> int:
    depth, level = 0, [dtype]
    while level := [inner for outer in level for inner in _children(outer).values()]:
        depth += 1
    return depth


def _children(dtype: object) -> dict[str, object]:
    if isinstance(dtype, pl.Struct):
        return {field.name: field.dtype for field in dtype.fields}
    return {"": dtype.inner} if isinstance(dtype, pl.List) else {}


def _paths(name: str, dtype: object) -> list[str]:
    """The names of the plain values inside a column."""
    children = _children(dtype)
    inside = (_paths(f"{name}.{key}" if key else name, inner) for key, inner in children.items())
    return [path for paths in inside for path in paths] if children else [name]


def _event_lists(schema: pl.Schema, hints: Hints) -> list[str]:
    """The list that holds the best name for an item, and any lists of times and the like that run beside it."""

    def rank(name: str) -> int:
        known = [spelling for path in _paths(name, schema[name]) for spelling in spellings(path)]
        ranks = (names.index(spelling) for spelling in known if spelling in names)
        return min(ranks, default=len(names))

    names = [*hints.item_names, *LOG_ROLES["item"], *(["id"] if not hints.of_events else [])]
    best = min(schema, key=lambda name: (rank(name), isinstance(schema[name], pl.List)), default=None)
    if best is None or rank(best) == len(names) or not isinstance(dtype := schema[best], pl.List):
        return []
    if dtype.inner.is_nested():
        return [best]
    beside = [name for role in ("time", "date", "event_type", "rating", "quantity") for name in LOG_ROLES[role]]
    flat = [name for name, other in schema.items() if isinstance(other, pl.List) and not other.inner.is_nested()]
    return [name for name in flat if name == best or spellings(name)[-1] in beside]


def _is_parameters(dtype: pl.DataType) -> bool:
    """Google Analytics keeps a session's id in a list of keys and values."""
    return isinstance(dtype, pl.List) and list(_children(dtype.inner)) == ["key", "value"]


def _with_parameters(frame: pl.LazyFrame, column: str, hints: Hints) -> pl.LazyFrame:
    entry = pl.element().struct
    keys = frame.select(pl.col(column).list.eval(entry["key"]).explode().drop_nulls().unique()).collect().to_series()
    kinds = _children(_children(_children(frame.collect_schema()[column])[""])["value"])
    value = pl.coalesce(entry["value"].struct[kind].cast(pl.String) for kind in kinds) if kinds else entry["value"]
    return frame.with_columns(
        pl.col(column).list.eval(value.filter(entry["key"] == key)).list.first().alias(f"{column}.{key}")
        for key in keys.sort()
        if spellings(key)[0] in hints.names
    ).drop(column)
