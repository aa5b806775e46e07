"""An evaluation as Markdown, which also reads well as plain text."""

import re

from nextitem.evaluation.report import tables
from nextitem.evaluation.results import Evaluation

_MARKUP = re.compile(r"[\\`*\[\]<|&~$]|(?<![^\W_])_|_(?![^\W_])")


def markdown(evaluation: Evaluation) -> str:
    blocks = [
        tables.headline(evaluation),
        *(f"**Warning:** {_text(sentence)}" for sentence in evaluation.warnings),
        *map(table, tables.brief(evaluation)),
        "\n".join(map(_text, tables.remarks(evaluation))),
        "\n".join(f"- {name}: {_text(value)}" for name, value in tables.provenance(evaluation)),
    ]
    return "\n\n".join(blocks)


def table(content: tables.Table) -> str:
    header, *rows = ([_text(cell) for cell in row] for row in [content.header, *content.rows])
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _text(value: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(value.split()))
