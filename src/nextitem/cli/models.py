"""`nextitem models`."""

from typing import Annotated, Any

import typer

from nextitem.cli.output import AsJson, print_json, print_table
from nextitem.models import find, registered


def models(
    name: Annotated[str | None, typer.Argument(help="A model whose settings to list.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the models, or one model's settings."""
    if name is None:
        rows = [{"model": model, "summary": summary} for model, summary in registered().items()]
        return print_json(rows) if as_json else print_table(list(rows[0]), [list(row.values()) for row in rows])
    kind = find(name).Settings
    settings = [
        {"setting": setting, "base value": field.default, "meaning": field.description}
        | {"tune tries": _tried(kind.search.get(setting))}
        for setting, field in kind.model_fields.items()
    ]
    if as_json:
        return print_json({"model": name, "settings": settings, "presets": dict(kind.presets)})
    print_table(list(settings[0]), [list(row.values()) for row in settings], f"{name}: {registered()[name]}")
    print("\nThe log's statistics adjust the base values; `train --json` shows what was used.")
    print("Presets:", ", ".join(kind.presets) or "none")


def _tried(values: Any) -> str:
    from nextitem.settings import Between, Times

    if isinstance(values, Between | Times):
        return f"{values.low:g} to {values.high:g}" + " times the default" * isinstance(values, Times)
    return ", ".join(map(str, values or ()))
