"""The columns of an item table, as one row an item."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from nextitem.data.log import Reading
from nextitem.data.reading.cells import NO_ITEM, NO_VALUE, Where, tidy_ids
from nextitem.data.reading.events import refuse_slipped_rows
from nextitem.data.reading.options import name_list
from nextitem.data.reading.roles import (
    ITEM_NAMES,
    MissingRole,
    header_names,
    listed,
    named_column,
    refuse_twins,
    usual_columns,
    vocabulary,
)
from nextitem.data.reading.sources import Source, open_tables, opening
from nextitem.data.reading.table import OVERFLOW, Hints, Table, plain
from nextitem.errors import InputError

ITEM_ROLES = vocabulary(
    item=ITEM_NAMES + " id code handle",
    title="""title name product_name item_name product_title item_title movie_title book_title track_name prod_name
        display_name headline titel bezeichnung titre nom titulo nombre 商品名称 标题 名称""",
    text="""text description product_description item_description long_description short_description detail_desc desc
        body body_html content summary overview abstract plot beschreibung descripcion 描述""",
    tags="""tags tag genres genre categories category category_name category_code category_id category_path
        product_category item_category item_category2 item_category3 subcategory category_l1 category_l2 category_l3
        product_type department class keywords labels brand brand_name brand_id item_brand manufacturer vendor author
        authors artist kategorie marke categorie marque categoria marca 类别 品牌""",
    vector="vector embedding embeddings item_vector item_embedding",
)
_TAKE_SEVERAL = ("text", "tags")
_LISTS_BY_COMMA = ("tags", "genres", "genre", "categories", "keywords", "labels")
_NO_TAG = [*NO_VALUE, "(no genres listed)"]
_LONGEST_TITLE = 80
Columns = dict[str, list[str]]  # role: the columns that fill it


def read_item_rows(
    source: Source, given: Mapping[str, str | list[str]], file_options: Mapping[str, Any]
) -> tuple[pl.DataFrame, np.ndarray | None, Reading]:
    """A table of `item`, `title`, `text` and `tags`, the items' vectors, and how they were read."""
    named = {role: name_list(names if role in _TAKE_SEVERAL else [names]) or [] for role, names in given.items()}
    with opening(source) as scratch:
        known = header_names(ITEM_ROLES, (name for names in named.values() for name in names))
        tables, notes = open_tables(source, Hints(known, scratch, of_events=False, **file_options))
        chosen = _choose(tables, named, notes)
        rows = pl.concat([_rows(table, columns) for table, columns in chosen], how="diagonal_relaxed")
    name, columns = chosen[0][0].name, chosen[0][1]
    identified = rows.drop_nulls("item")
    if identified.is_empty():
        raise InputError(f"{name} has no items: no row has an id in column {columns['item'][0]!r}.")
    # An item may have a row for each tag, or for each time that it was sold.
    items = identified.group_by("item", maintain_order=True).agg(
        pl.exclude("tags").drop_nulls().first(), pl.col("tags").explode().drop_nulls().unique(maintain_order=True)
    )
    merged = len(identified) - len(items)
    items = items.filter(pl.any_horizontal(pl.exclude("item", "tags").is_not_null(), pl.col("tags").list.len() > 0))
    if items.is_empty():
        raise InputError(f"{name} says nothing about its items: every title, text and tag is blank.")
    dropped = {"no item": len(rows) - len(identified), "merged into an item's first row": merged}
    dropped["nothing but an id"] = len(identified) - merged - len(items)
    reading = Reading(
        options={**given, **file_options},
        roles={role: ", ".join(names) for role, names in columns.items()},
        rows=len(rows),
        dropped={reason: count for reason, count in dropped.items() if count},
        notes=notes + chosen[0][0].notes,
    )
    return items, _vectors(items, name) if "vector" in items.columns else None, reading


def _choose(tables: list[Table], named: Columns, notes: list[str]) -> list[tuple[Table, Columns]]:
    """Of several files or sheets, those that say the most about items."""
    found, refusals = [], []
    for table in tables:
        try:
            found.append((table, _find_columns(table, named)))
        except MissingRole as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[0]
    best = max(found, key=lambda pair: ("title" in pair[1], len(pair[1])))[1]
    chosen = [(table, columns) for table, columns in found if columns == best]
    if len(chosen) < len(tables):
        notes.append(f"The items are read from {listed([table.name for table, _ in chosen])} alone.")
    return chosen


def _find_columns(table: Table, named: Columns) -> Columns:
    columns = {
        role: [column for name in names if (column := named_column(table, name, _flag(role)))]
        for role, names in named.items()
    }
    for role, names in ITEM_ROLES.items():
        if role not in named:
            taken = {column for filled in columns.values() for column in filled}
            free = [column for column in _usual_columns(table, role, names) if column not in taken]
            if free and role == "item":
                refuse_twins(table, "item", free[0], free[1:], _flag(role))
            columns[role] = free if role in _TAKE_SEVERAL else free[:1]
    if not columns["title"] and not named.keys() & {"title", "text"} and _is_short(table, columns["text"]):
        columns["title"], columns["text"] = columns["text"], []
    has = f"Its columns are {listed(table.columns)}."
    if not columns["item"]:
        raise MissingRole(f"{table.name} has no column with a usual name for the item. {has} Name it with --items-id.")
    if not any(filled for role, filled in columns.items() if role != "item"):
        raise MissingRole(
            f"{table.name} has no title, text, tags or vectors. {has} Name them with --items-title, --items-text, "
            "--items-tags or --items-vector."
        )
    return {role: columns[role] for role in ITEM_ROLES if columns[role]}


def _usual_columns(table: Table, role: str, names: list[str]) -> list[str]:
    if table.has_header:
        found = usual_columns(table, names)
        if role == "item" and len(found) > 1:  # beside an id, a column called `product` is a name
            found.sort(key=lambda column: bool(table.sample[column].cast(pl.String).str.contains(r"\w \w").any()))
        if role == "title" and not found:
            return usual_columns(table, ["product", "item", "movie", "article", "track", "song", "video"])
        return found
    if len(table.columns) not in (2, 3):
        return []
    return [name for name, usual in zip(table.columns, ("item", "title", "tags"), strict=False) if usual == role]


def _flag(role: str) -> str:
    return "--items-id" if role == "item" else f"--items-{role}"


def _is_short(table: Table, columns: list[str]) -> bool:
    """Order exports call a product's name its description."""
    if len(columns) != 1 or table.schema[columns[0]] != pl.String:
        return False
    return bool((table.sample[columns[0]].str.len_chars() <= _LONGEST_TITLE).all())


def _rows(table: Table, columns: Columns) -> pl.DataFrame:
    wanted = {name for names in columns.values() for name in names} | {OVERFLOW} & set(table.schema)
    cells = table.frame.select(pl.selectors.by_name(wanted)).collect()

    def where(index: int) -> str:
        return f"{table.name}, row {index + table.first_row}"

    if OVERFLOW in cells.columns:
        refuse_slipped_rows(cells[OVERFLOW], where)
    rows = tidy_ids(cells[columns["item"][0]], NO_ITEM, table.exact, where).to_frame("item")
    for role in ("title", "text"):
        pieces = [_text(cells[name]) for name in columns.get(role, [])] or [
            pl.Series([None] * len(rows), dtype=pl.String)
        ]
        rows = rows.with_columns(pl.concat_str(pieces, separator=" ", ignore_nulls=True).replace("", None).alias(role))
    tags = [_tags(cells[name]) for name in columns.get("tags", [])]
    rows = rows.with_columns(tags=pl.concat_list(tags) if tags else pl.lit([], pl.List(pl.String)))
    if "vector" in columns:
        rows = rows.with_columns(vector=_numbers(cells[columns["vector"][0]], where))
    return rows


def _as_lists(values: pl.Series) -> pl.Series:
    """Lists of text, from lists of anything, at any depth."""
    if isinstance(values.dtype, pl.Array):
        values = values.arr.to_list()
    while isinstance(values.dtype, pl.List) and isinstance(values.dtype.inner, pl.List):
        values = values.list.eval(pl.element().explode())
    if isinstance(values.dtype, pl.List) and isinstance(values.dtype.inner, pl.Struct):
        fields = [field.name for field in values.dtype.inner.fields]
        label = "name" if "name" in fields else next(iter(fields), None)
        values = values.list.eval(pl.element().struct.field(label)) if label else pl.Series([None] * len(values))
    return values.cast(pl.List(pl.String))


def _text(values: pl.Series) -> pl.Series:
    text = _as_lists(values).list.join(" ") if values.dtype.is_nested() else values.cast(pl.String)
    text = text.str.replace_all(r"\s+", " ").str.strip_chars()
    return text.set(text.str.to_lowercase().is_in([*NO_ITEM, "nan", "n/a"]).fill_null(False), None)


def _tags(values: pl.Series) -> pl.Series:
    tag = pl.element().str.strip_chars()
    if values.dtype.is_nested():
        lists = _as_lists(values)
    else:
        lists = _split_tags(values.cast(pl.String))
        # A category and a brand may be numbered alike.
        tag = tag.str.replace(r"^(\d+)(\.0)?$", plain(values.name) + " ${1}")
    return lists.list.eval(tag.filter(~tag.str.to_lowercase().is_in(_NO_TAG))).fill_null([])


def _split_tags(text: pl.Series) -> pl.Series:
    if text.str.contains(r"""^\s*\[[\[\s]*(["'].*)?\]\s*$""").all():  # a list as Python or JSON prints it
        return text.str.extract_all(r""""[^"]*"|'[^']*'""").list.eval(pl.element().str.slice(1).str.head(-1))
    if re.search(r":token_seq$", text.name):
        return text.str.split(" ")
    by_comma = plain(text.name) in _LISTS_BY_COMMA and not text.str.contains("|", literal=True).any()
    return text.str.replace_all(r"[>;,，]" if by_comma else r"[>;]", "|").str.split("|")


def _numbers(values: pl.Series, where: Where) -> pl.Series:
    if not values.dtype.is_nested():
        values = values.cast(pl.String).str.extract_all(r"[^\s,;|\[\]()]+")
    numbers = values.cast(pl.List(pl.Float32), strict=False)
    if len(broken := numbers.list.eval(~pl.element().is_finite().fill_null(False)).list.any().arg_true()):
        raise InputError(f"{where(broken[0])}: the vector in column {values.name!r} holds something that is no number.")
    return numbers


def _vectors(items: pl.DataFrame, name: str) -> np.ndarray | None:
    sizes = items["vector"].list.len().fill_null(0).to_numpy()
    filled = np.flatnonzero(sizes)
    if not len(filled):
        return None
    dim = int(sizes[filled[0]])
    if len(odd := filled[sizes[filled] != dim]):
        raise InputError(
            f"{name}: the vector of item {items['item'][int(odd[0])]!r} has {sizes[odd[0]]} numbers, and that of "
            f"{items['item'][int(filled[0])]!r} has {dim}. They must all be of one length."
        )
    vectors = np.zeros((len(items), dim), np.float32)
    vectors[filled] = items["vector"].gather(filled).list.to_array(dim).to_numpy()
    return vectors
