"""An evaluation as a page, or as JSON, CSV or Markdown."""

import json
from pathlib import Path

from nextitem import storage
from nextitem.data.spreadsheet import write_csv
from nextitem.errors import InputError, needing
from nextitem.evaluation.report.markdown import markdown
from nextitem.evaluation.results import Evaluation

FORMATS = (".html", ".json", ".csv", ".md")


def check_destination(path: Path) -> None:
    """Lets a long comparison fail before it starts."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"The report {path} has no known format. End its name in {', '.join(FORMATS)}.")
    storage.check_writable(path)
    if path.suffix.lower() == ".html":
        with needing("Install nextitem with its report extra, as in: pip install '.[report]'"):
            import matplotlib  # noqa: F401


def write(evaluation: Evaluation, path: Path) -> None:
    from nextitem.evaluation.report.page import page

    check_destination(path)
    as_text = {".html": page, ".md": markdown, ".json": lambda one: json.dumps(one.to_json(), indent=1)}
    with storage.replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            write_csv(evaluation.table.lazy(), draft)
        else:
            draft.write_text(as_text[path.suffix.lower()](evaluation) + "\n", "utf-8")
