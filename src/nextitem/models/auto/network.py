"""The first stage."""

from nextitem.data.training_data import Context
from nextitem.models.auto.settings import AutoSettings
from nextitem.models.dconvsa import DConvSABlock, DConvSASettings
from nextitem.nn.causal import AttentionBlock, CausalNetwork


class AutoNetwork(CausalNetwork):
    Settings = AutoSettings

    def __init__(self, settings: AutoSettings, context: Context) -> None:
        shape = settings.model_dump(include={"dim", "heads", "dropout"})
        blocks = [
            DConvSABlock(DConvSASettings(taps=settings.taps, **shape)) if settings.taps else AttentionBlock(**shape)
            for _ in range(settings.layers)
        ]
        super().__init__(settings, context, blocks)
