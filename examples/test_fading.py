import fading  # noqa: F401

from nextitem.testing import ModelContract


class TestFading(ModelContract):
    name = "fading"
