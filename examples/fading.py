"""A model of one's own: the history's item vectors, each weighed by how long ago it was."""

from typing import ClassVar

import torch
from pydantic import Field

from nextitem import plugin


class FadingSettings(plugin.SessionSettings):
    search: ClassVar = {**plugin.SessionSettings.search, "decay": plugin.Between(0.2, 1)}

    decay: float = Field(0.6, gt=0, le=1, description="Weight of a click, as a share of the next one's")


@plugin.register("fading")
class Fading(plugin.SessionNetwork):
    """A fading sum of the clicks, through one linear layer"""

    Settings = FadingSettings

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.output = torch.nn.Linear(settings.dim, settings.dim)

    def encode(self, rows):
        clicks = self.clicks(rows)  # [rows, width, dim]; a row holds several histories side by side
        weights = self.settings.decay ** plugin.slot_ages(rows).clamp(min=0)
        summed = plugin.span_sums(weights[..., None] * clicks, rows)  # [histories, dim]
        return plugin.Encoded(queries=self.output(summed), states=clicks)
