"""Which tables of a source make up the log."""

from nextitem.data.reading.events import Part
from nextitem.data.reading.options import Options
from nextitem.data.reading.roles import find_log_roles
from nextitem.data.reading.sources import Source, open_table
from nextitem.data.reading.table import Hints


def find_parts(source: Source, test: Source | None, hints: Hints, options: Options) -> tuple[list[Part], list[str]]:
    parts, notes = [], []
    for one, is_test in ((source, False), (test, True)):
        if one is not None:
            table = open_table(one, hints)
            roles = find_log_roles(table, options.columns)
            parts.append(Part(table, roles.columns, is_test))
            notes += roles.notes
    return parts, notes
