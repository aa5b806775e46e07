"""Where an unfinished fit is kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from nextitem import storage
from nextitem.progress import note


class Checkpoint(Protocol):
    def read(self) -> storage.Arrays | None: ...

    def write(self, arrays: storage.Arrays) -> None: ...


@dataclass(frozen=True)
class CheckpointFile:
    path: Path
    fingerprint: str  # of the events, settings and seed: a checkpoint resumes only the same job

    def read(self) -> storage.Arrays | None:
        if not self.path.exists():
            return None
        arrays = storage.read(self.path, "checkpoint")
        if storage.to_json(arrays["fingerprint"]) != self.fingerprint:
            note(f"{self.path} is from other events, settings or code, so training starts afresh.")
            return None
        note(f"Resuming from {self.path}.")
        return arrays

    def write(self, arrays: storage.Arrays) -> None:
        storage.write(self.path, "checkpoint", arrays | {"fingerprint": storage.from_json(self.fingerprint)})
