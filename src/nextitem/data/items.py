"""What is known about items apart from their events."""

from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from nextitem.data.ids import UNKNOWN, Ids
from nextitem.data.log import Reading
from nextitem.errors import InputError

if TYPE_CHECKING:
    from nextitem.data.reading.sources import Source


@dataclass(frozen=True, eq=False)
class ItemTable:
    ids: Ids
    titles: list[str | None]
    texts: list[str | None]
    tags: list[list[str]]
    vectors: np.ndarray | None = None  # [items, dim] float32, zeros for an item that has none
    reading: Reading = field(default_factory=Reading)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"ItemTable({len(self):,} items)"

    def join(self, item_ids: Ids) -> "JoinedItems":
        """This table in catalogue order: the logged items at their own indices, then those with no events."""
        logged = self.ids.indices(item_ids.as_list)
        found = logged[logged != UNKNOWN]
        if not len(found):
            column = f" (column {self.reading.roles['item']!r})" if "item" in self.reading.roles else ""
            raise InputError(
                f"The item table and the log have no id in common. The log has ids such as {item_ids.as_list[:3]}, "
                f"and the table has {self.ids.as_list[:3]}{column}. Name the table's id column with --items-id."
            )
        unlogged = np.setdiff1d(np.arange(len(self)), found)
        rows = np.concatenate([logged, unlogged]).tolist()
        table = ItemTable(
            item_ids.extended(self.ids.take(unlogged)),
            [None if row == UNKNOWN else self.titles[row] for row in rows],
            [None if row == UNKNOWN else self.texts[row] for row in rows],
            [[] if row == UNKNOWN else self.tags[row] for row in rows],
            None if self.vectors is None else np.pad(self.vectors, ((0, 1), (0, 0)))[rows],
            self.reading,
        )
        return JoinedItems(table, missing=len(logged) - len(found), unlogged=len(unlogged))


@dataclass(frozen=True, eq=False)
class JoinedItems:
    table: ItemTable
    missing: int  # logged items that the table lacks
    unlogged: int  # items of the table that have no events


def read_items(
    source: "Source | ItemTable",
    *,
    item: str | None = None,
    title: str | None = None,
    text: str | list[str] | None = None,
    tags: str | list[str] | None = None,
    vector: str | None = None,
    encoder: str | PathLike[str] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    layout: str | None = None,
) -> ItemTable:
    """Read an item table from any source that `read` takes.

    Columns are found by their usual names. `item`, `title`, `text`, `tags` and `vector` name them instead: by name,
    by number from 1, or `"none"`. `text` and `tags` take several. `encoder` names a sentence encoder, on the Hugging
    Face hub or in a folder, that makes the vectors.
    """
    from nextitem.data.reading.item_rows import read_item_rows  # a loaded model needs the table, but not the reader

    named = {"item": item, "title": title, "text": text, "tags": tags, "vector": vector}
    columns = {role: names for role, names in named.items() if names is not None}
    file_options = {"separator": separator, "encoding": encoding, "sheet": sheet, "layout": layout}
    file_options = {name: value for name, value in file_options.items() if value is not None}
    if isinstance(source, ItemTable):
        if columns or file_options or encoder:
            raise InputError("This item table has been read already. Give options to the first call of read_items().")
        return source
    rows, vectors, reading = read_item_rows(source, columns, file_options)
    titles, texts, tag_lists = (rows[role].to_list() for role in ("title", "text", "tags"))
    if encoder is not None:
        from nextitem.data.encoder import encoded

        vectors = encoded(encoder, titles, texts, tag_lists)
    return ItemTable(Ids(rows["item"]), titles, texts, tag_lists, vectors, reading)
