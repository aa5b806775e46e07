"""A Ray cluster that the user has started."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

from nextitem.errors import InputError, ModelError, checked_count, needing


@dataclass(frozen=True)
class Cluster:
    address: str  # host:port of its head, or auto
    workers: int | None = None  # None: one for each GPU, or else for each machine

    @classmethod
    def of(cls, address: str | None, workers: int | None) -> "Cluster | None":
        if address is None:
            if workers is not None:
                raise InputError("Workers run on a Ray cluster. Give its address with --cluster, or leave them out.")
            return None
        if address != "auto" and (":" not in address or "://" in address):
            raise InputError(
                f"The cluster is {address!r}. Give its head's HOST:PORT, or auto on one of its machines. "
                "`ray start --head --disable-usage-stats` starts one."
            )
        with needing("Install nextitem with its cluster extra, as in: pip install '.[cluster]'"):
            os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
            import ray  # noqa: F401
        return cls(address, None if workers is None else checked_count(workers, "workers"))

    @contextmanager
    def connected(self) -> Iterator[None]:
        """A connection that the caller made already is used, and left open."""
        import ray

        if ray.is_initialized():
            yield
            return
        try:
            ray.init(self.address, logging_level=logging.ERROR, log_to_driver=False)
        except ConnectionError as error:
            raise InputError(f"No Ray cluster answers at {self.address}: {error}") from None
        with redirect_stdout(sys.stderr):  # Ray prints its notices where the results go
            try:
                yield
            finally:
                ray.shutdown()

    def shares(self, device: str | None) -> tuple[int, dict[str, int]]:
        """The number of workers, and each one's CPUs and GPUs. More than fits would wait for ever."""
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
        kind = "CPU" if device == "cpu" or (device is None and not any("GPU" in node for node in nodes)) else "GPU"
        sizes = [int(node.get(kind, 0)) for node in nodes]
        workers = self.workers or max(len(nodes) if kind == "CPU" else sum(sizes), 1)
        if workers > sum(sizes):
            raise InputError(f"The cluster has {sum(sizes)} {kind}s, too few for {workers} workers. Ask for fewer.")
        if kind == "GPU":
            return workers, {"CPU": 1, "GPU": 1}
        return workers, {"CPU": max(one for one in range(1, max(sizes) + 1) if sum(s // one for s in sizes) >= workers)}


def on_this_machine(kind: type, *arguments: Any) -> Any:
    """An actor beside the caller, through which workers reach its files. So no file system need be shared."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.remote(kind).options(num_cpus=0, scheduling_strategy=here).remote(*arguments)


def send_by_value(kind: type) -> None:
    """Workers cannot import a user's own file, so its model travels with the work."""
    from ray import cloudpickle

    if kind.__module__.partition(".")[0] not in ("nextitem", "__main__"):
        cloudpickle.register_pickle_by_value(sys.modules[kind.__module__])


@contextmanager
def own_errors() -> Iterator[None]:
    """A mistake that a worker found reaches the user as it would from one process."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, InputError | ModelError):
            raise cause from None
        raise
