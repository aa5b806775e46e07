"""Where the header stands among the first rows of a text file or a sheet."""

import re
from collections.abc import Sequence

from nextitem.data.reading.table import Hints, plain

SEARCHED_ROWS = 50
Rows = Sequence[Sequence[str]]


def header_score(row: Sequence[str], hints: Hints) -> int:
    """How many different usual names a row holds. Just one, alone or beside numbers, is a title or a value."""
    filled = [plain(cell) for cell in row[:2000] if cell.strip()]
    score = len({name for name in filled if name in hints.names})
    return 0 if score == 1 and (len(filled) == 1 or any(name[:1].isdigit() for name in filled)) else score


def find_header(rows: Rows, hints: Hints) -> tuple[int, bool]:
    """The first row of the table, and whether that is a header."""
    filled = [index for index, row in enumerate(rows) if any(map(str.strip, row)) and not row[0].startswith("#")]
    if not filled:
        return 0, False
    scores = [header_score(row, hints) for row in rows[: filled[0] + SEARCHED_ROWS]]
    if hints.layout not in (None, "header"):
        return filled[0], False
    if max(scores) > 1 or scores[filled[0]]:
        return scores.index(max(scores)), True
    widths = [sum(1 for cell in rows[index] if cell.strip()) for index in filled]
    first = next(
        index for index, width in zip(filled, widths, strict=True) if 2 * width > sorted(widths)[len(widths) // 2]
    )
    wordy = [index for index, score in enumerate(scores) if score and not _has_numbers(rows[index])]
    if wordy and not any(_has_numbers(rows[index]) and len(rows[index]) > 1 for index in filled if index < wordy[0]):
        return wordy[0], True
    if hints.layout == "header" or not _has_numbers(rows[first]):
        return first, True
    return filled[0], False


def column_names(header: Sequence[str]) -> list[str]:
    """Names that are all different. A column without one is known by its number."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = " ".join(cell.split()).strip('"') or str(number)
        while name in names:
            name += f" ({number})"
        names[name] = None
    return list(names)


def _has_numbers(row: Sequence[str]) -> bool:
    return any(re.search(r"\d", cell) for cell in row)
