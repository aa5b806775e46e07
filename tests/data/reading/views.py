"""A log as plain values, to compare with what a test expects."""

import numpy as np

from nextitem.data.log import Log


def lists(log: Log) -> list[list[str | int]]:
    return [log.item_ids.take(log.sequences[index]).as_list for index in range(len(log.sequences))]


def histories(log: Log) -> list[str]:
    return [" ".join(map(str, items)) for items in lists(log)]


def moments(log: Log) -> list[str]:
    """Each time as ISO text, with no more digits than it needs."""
    assert log.sequences.times is not None
    return [str(np.datetime_as_string(time, unit="auto")) for time in log.sequences.times.view("datetime64[ns]")]
