"""What an interrupted comparison leaves in its folder, so that the same call can go on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nextitem import storage
from nextitem.errors import InputError
from nextitem.evaluation.answers import Answers


@dataclass
class Training:
    checkpoint: Path | None
    seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Journal:
    """With no folder it keeps nothing. Files are named by their job, so other events or settings never match."""

    folder: Path | None
    test: Any = None  # JSON: all that the comparison's jobs share
    used: set[Path] = field(default_factory=set)

    def finished(self, job: Any) -> dict[str, Answers] | None:
        """By the ending of each row's label."""
        path = self._path(job, "answers")
        if path is None or not path.exists():
            return None
        arrays = storage.read(path, "checkpoint")
        rows = storage.to_json(arrays["rows"])
        return {row: Answers(arrays[f"ranks/{row}"], **rest) for row, rest in rows.items()}

    def record(self, job: Any, rows: dict[str, Answers]) -> None:
        if path := self._path(job, "answers"):
            rest = {row: {name: own for name, own in vars(one).items() if name != "ranks"} for row, one in rows.items()}
            ranks = storage.under("ranks", {row: one.ranks for row, one in rows.items()})
            storage.write(path, "checkpoint", {"rows": storage.from_json(rest), **ranks})
            path.with_suffix(".clock").unlink(missing_ok=True)

    @contextmanager
    def training(self, job: Any) -> Iterator[Training]:
        """Times a training, with the part that an earlier call did before its last checkpoint."""
        training, clock = Training(self._path(job, "checkpoint")), self._path(job, "clock")
        if training.checkpoint is not None and clock is not None:
            if training.checkpoint.exists() and clock.exists():
                since = training.checkpoint.stat().st_mtime - clock.stat().st_mtime
                training.seconds = float(clock.read_text()) + max(since, 0)
            with storage.replacing(clock) as draft:
                draft.write_text(str(training.seconds))
        started = time.perf_counter()
        yield training
        training.seconds += time.perf_counter() - started

    def close(self) -> None:
        """Removes this comparison's files, and the folder unless it holds others."""
        for path in self.used:
            path.unlink(missing_ok=True)
        if self.folder is not None:
            with suppress(OSError):
                self.folder.rmdir()

    def _path(self, job: Any, kind: str) -> Path | None:
        if self.folder is None:
            return None
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep unfinished work in {self.folder}: {error.strerror}. Name a folder with --checkpoint."
            ) from None
        path = self.folder / f"{storage.fingerprint([self.test, job])}.{kind}"
        self.used.add(path)
        return path
