"""What a model of your own is made from."""

from nextitem.data.batch import Rows
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import Context, TrainingData
from nextitem.models import register
from nextitem.models.counts.model import CountModel
from nextitem.models.sessions import SessionNetwork, SessionSettings
from nextitem.nn.network import Encoded, Network
from nextitem.nn.spans import newest, slot_ages, span_means, span_sums
from nextitem.nn.tables import Table
from nextitem.settings import Between, NetworkSettings, Settings, Statistics, Times

__all__ = [
    "Between",
    "Context",
    "CountModel",
    "Encoded",
    "Network",
    "NetworkSettings",
    "Rows",
    "Sequences",
    "SessionNetwork",
    "SessionSettings",
    "Settings",
    "Statistics",
    "Table",
    "Times",
    "TrainingData",
    "newest",
    "register",
    "slot_ages",
    "span_means",
    "span_sums",
]
