"""Next-item recommendation: given what a visitor just did, what will they want next?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextitem.data.items import read_items
    from nextitem.data.reading import read
    from nextitem.errors import InputError, ModelError, WorseModelError
    from nextitem.evaluation.comparison import evaluate
    from nextitem.evaluation.tuning import tune
    from nextitem.models import register
    from nextitem.recommender import Recommender, load
    from nextitem.training.api import train
    from nextitem.training.updating import forget, update

__all__ = [
    "InputError",
    "ModelError",
    "Recommender",
    "WorseModelError",
    "evaluate",
    "forget",
    "load",
    "read",
    "read_items",
    "register",
    "train",
    "tune",
    "update",
]

# Imported on first use, so that `--help` starts at once and an exported model needs no PyTorch.
_HOMES = {
    "InputError": "errors",
    "ModelError": "errors",
    "Recommender": "recommender",
    "WorseModelError": "errors",
    "forget": "training.updating",
    "update": "training.updating",
    "evaluate": "evaluation.comparison",
    "load": "recommender",
    "read_items": "data.items",
    "read": "data.reading",
    "register": "models",
    "train": "training.api",
    "tune": "evaluation.tuning",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextitem' has no attribute {name!r}")
    return getattr(import_module(f"nextitem.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
