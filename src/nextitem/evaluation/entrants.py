"""What is compared: models to train, each with its own settings, and models that are trained already."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from nextitem.errors import InputError, suggest
from nextitem.models import find, registered
from nextitem.recommender import Recommender, load
from nextitem.settings import Choice, Statistics


@dataclass(frozen=True, eq=False)
class Entrant:
    label: str
    model: str
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    saved: Recommender | None = None


Model = str | PathLike[str] | Recommender | Mapping[str, Any] | Entrant
Models = str | PathLike[str] | Recommender | Iterable[Model] | Mapping[str, Model]


def entrants_of(models: Models) -> list[Entrant]:
    if isinstance(models, Mapping):
        return [replace(_entrant(model), label=str(label)) for label, model in models.items()]
    given = [models] if isinstance(models, str | PathLike | Recommender) else list(models)
    distinct = [model for place, model in enumerate(given) if model not in given[:place]]
    entrants: dict[str, Entrant] = {}
    for entrant in map(_entrant, distinct):
        label = entrant.label if entrant.label not in entrants else f"{entrant.label} ({len(entrants) + 1})"
        entrants[label] = replace(entrant, label=label)
    return list(entrants.values())


def _entrant(model: Model) -> Entrant:
    if isinstance(model, Entrant):
        return model
    if isinstance(model, Recommender):
        return Entrant(f"saved {model.info.model}", model.info.model, saved=model)
    if isinstance(model, Mapping):
        choice = Choice.of(model)
        return Entrant(choice.model, choice.model, choice.preset, choice.settings)
    path = Path(model)
    if isinstance(model, str) and (model in registered() or not (path.suffix or path.exists())):
        find(model)
        return Entrant(model, model)
    return replace(_entrant(Choice.read(path).model_dump() if path.suffix == ".json" else load(path)), label=str(path))


def with_shared(
    entrants: list[Entrant], log: Statistics, preset: str | None, settings: Mapping[str, Any]
) -> list[Entrant]:
    """Gives the preset and each setting to the models that have them. All are checked before any is trained."""
    kinds = {one: find(one.model).Settings for one in entrants if one.saved is None}
    known = {
        key
        for one, kind in kinds.items()
        for own in kind.model_fields
        for key in (own, f"{one.model}.{own}", f"{one.label}.{own}")
    }
    for key in settings:
        if key not in known:
            advice = suggest(key, known) if known else "A saved model keeps its own."
            raise InputError(f"None of these models has the setting {key!r}. {advice}")
    if preset is not None and not any(preset in kind.presets for kind in kinds.values()):
        raise InputError(f"None of these models has the preset {preset!r}.")

    def completed(one: Entrant, kind: Any) -> Entrant:
        def under(prefix: str) -> dict[str, Any]:
            return {key: settings[prefix + key] for key in kind.model_fields if prefix + key in settings}

        # The more particular a source, the later it stands.
        given = under("") | under(f"{one.model}.") | dict(one.settings)
        given |= under(f"{one.label}.") if one.label != one.model else {}
        own_preset = one.preset or (preset if preset in kind.presets else None)
        kind.resolve(log, own_preset, given)
        return replace(one, preset=own_preset, settings=given)

    return [completed(one, kinds[one]) if one in kinds else one for one in entrants]
