"""`nextitem models`."""

from typing import Annotated

import typer

from nextitem.cli.output import AsJson, print_json, print_table
from nextitem.models import MODELS, find


def models(
    name: Annotated[str | None, typer.Argument(help="A model whose settings to list.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the models, or one model's settings."""
    if name is None:
        rows = [{"model": model, "summary": entry.summary} for model, entry in MODELS.items()]
        return print_json(rows) if as_json else print_table(list(rows[0]), [list(row.values()) for row in rows])
    kind = find(name).Settings
    settings = [
        {"setting": setting, "base value": field.default, "meaning": field.description}
        for setting, field in kind.model_fields.items()
    ]
    if as_json:
        return print_json({"model": name, "settings": settings, "presets": dict(kind.presets)})
    print_table(list(settings[0]), [list(row.values()) for row in settings], f"{name}: {MODELS[name].summary}")
    print("\nThe log's statistics adjust the base values; `train --json` shows what was used.")
    print("Presets:", ", ".join(kind.presets) or "none")
