"""The tests that every model passes, for a model of your own too. They need pytest."""

import pytest

pytest.register_assert_rewrite("nextitem.testing.contract")

from nextitem.testing.contract import ModelContract  # noqa: E402

__all__ = ["ModelContract"]
