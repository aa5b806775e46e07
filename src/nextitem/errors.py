"""The errors that users are meant to see."""

import numbers
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake that the user can mend. The message says what, where and what to do."""


class ModelError(RuntimeError):
    """A model diverged or gave scores that are not numbers."""


class WorseModelError(ModelError):
    """An update made a model clearly worse on the newest events."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that names the closest choice, or lists them all when none is close."""
    names = sorted(choices)
    close = get_close_matches(wrong.lower(), names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."


def checked_count(value: object, name: str, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) < 2**62:
        raise InputError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


@contextmanager
def needing(advice: str) -> Iterator[None]:
    """Around the import of an optional package: its absence becomes an error that says what to do."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"This needs the package {error.name}, which is not installed. {advice}") from None
