"""Chunks of histories, answered in order by Ray Data. The caller reads and writes the files."""

import pickle
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import polars as pl
import ray.data

from nextitem.cluster import Cluster, send_by_value
from nextitem.errors import InputError, ModelError
from nextitem.models import MODELS, plugins, register, registered
from nextitem.recommender import Recommender, from_arrays

_CHUNKS_A_WORKER = 1000  # read ahead; each such round starts its workers afresh


def map_on(
    cluster: Cluster,
    model: Recommender,
    work: Callable[[Recommender, pl.DataFrame], Any],
    chunks: Iterator[pl.DataFrame],
) -> Iterator[Any]:
    with cluster.connected():
        workers, resources = cluster.shares("cpu")
        kind = plugins.find(model.info.model) if model.info.model in registered().keys() - MODELS else None
        if kind is not None:
            send_by_value(kind)
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        shared = ray.put(model.arrays()), model.info.model, kind, work
        while rows := [{"chunk": pickle.dumps(chunk)} for chunk in islice(chunks, _CHUNKS_A_WORKER * workers)]:
            answers = ray.data.from_items(rows, override_num_blocks=min(len(rows), 20 * workers)).map(
                _Worker,
                fn_constructor_args=shared,
                compute=ray.data.ActorPoolStrategy(size=workers),
                num_cpus=resources["CPU"],
            )
            for row in answers.iter_rows():
                if isinstance(result := pickle.loads(row["result"]), Exception):
                    raise result
                yield result


class _Worker:
    """Chunks travel pickled, as all of Ray's values do, so that no column changes its type on the way."""

    def __init__(self, arrays: Any, name: str, kind: type | None, work: Callable[..., Any]) -> None:
        if kind is not None:
            register(name)(kind)
        self.model, self.work = from_arrays({part: array.copy() for part, array in ray.get(arrays).items()}), work

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            return {"result": pickle.dumps(self.work(self.model, pickle.loads(row["chunk"])))}
        except (InputError, ModelError) as error:
            return {"result": pickle.dumps(error)}
