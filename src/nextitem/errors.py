"""The errors that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake that the user can mend. The message says what, where and what to do."""


class ModelError(RuntimeError):
    """A model diverged or gave scores that are not numbers."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that names the closest choice, or lists them all when none is close."""
    names = sorted(choices)
    close = get_close_matches(wrong.lower(), names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
