"""Item text as words, and items as TF-IDF vectors."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl
from icu4py.breakers import WordBreaker
from scipy import sparse
from selectolax.lexbor import LexborHTMLParser

from nextitem.data.items import ItemTable
from nextitem.data.sequences import offsets_of

TAG_MARK = "#"  # sets a whole tag apart from the word that is spelt alike
MAX_CHARACTERS = 20_000  # of one text; what follows says little more about an item


def tokenise(texts: Iterable[str | None]) -> list[list[str]]:
    """Lower-case words, in any language, without HTML or punctuation."""
    return [_words(text) if text else [] for text in texts]


def item_terms(table: ItemTable) -> Iterator[list[str]]:
    """Each item's terms in order: the words of its title, its tags, and the words of its text."""
    for title, text, tags in zip(table.titles, table.texts, table.tags, strict=True):
        of_title, of_text = tokenise([title, text])
        yield [*of_title, *(TAG_MARK + _folded(tag).rstrip(".") for tag in tags), *of_text]


def content_matrix(table: ItemTable, terms: Iterable[list[str]] | None = None) -> tuple[sparse.csr_array, list[str]]:
    """[items, terms] float32 TF-IDF rows of length 1, or zeros for an item with no content, and each column's term.

    Terms are sorted. They are the words of titles and texts, and whole tags led by `#`. A caller that has
    the table's `item_terms` already may pass them.
    """
    number_of: dict[str, int] = {}
    rows = [[number_of.setdefault(term, len(number_of)) for term in own] for own in terms or item_terms(table)]
    vocabulary = pl.Series(list(number_of), dtype=pl.String)
    column_of = vocabulary.arg_sort().arg_sort().to_numpy().astype(np.int32)
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    columns = column_of[np.fromiter(chain.from_iterable(rows), np.int32, offsets[-1])]
    matrix = sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), shape=(len(rows), len(vocabulary)))
    matrix.sum_duplicates()

    rarity = 1 + np.log((1 + len(rows)) / (1 + np.bincount(matrix.indices, minlength=len(vocabulary))))
    weights = (1 + np.log(matrix.data)) * rarity[matrix.indices]
    owners = np.repeat(np.arange(len(rows)), np.diff(matrix.indptr))
    matrix.data[:] = weights / np.sqrt(np.bincount(owners, weights**2))[owners]
    return matrix, vocabulary.sort().to_list()


def plain(text: str) -> str:
    """The start of a text, without HTML."""
    if "<" in text or "&" in text:
        page = LexborHTMLParser(text[: 10 * MAX_CHARACTERS])
        page.strip_tags(["script", "style"])
        text = page.text(separator=" ")
    return text[:MAX_CHARACTERS]


def _words(text: str) -> list[str]:
    pieces = WordBreaker(_folded(plain(text)), "und")
    return [piece for piece in pieces if piece[0].isalnum()]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
