"""The snapshot in use, which follows the model file and the availability list as they are replaced."""

import ctypes
import gc
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from nextitem import storage
from nextitem.data.ids import Id
from nextitem.errors import InputError
from nextitem.progress import note
from nextitem.recommender import Recommender, load
from nextitem.serving.snapshot import Snapshot


class _WatchedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.tried = self.seen = self.signature()

    def has_settled_anew(self) -> bool:
        """Whether it has changed, and then stayed as it is since the last look: a copy may be under way."""
        before, self.seen = self.seen, self.signature()
        if self.seen != before or self.seen == self.tried:
            return False
        self.tried = self.seen
        return True

    def signature(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_ctime_ns


class Live:
    def __init__(self, model: Path, available: Path | None) -> None:
        self.model_file = _WatchedFile(model)
        self.list_file = None if available is None else _WatchedFile(available)
        self.refused: dict[str, str] = {}  # file: why its newest content is not in use
        self.has_swapped = False
        loaded, version = self._read_model()
        self.snapshot = Snapshot(loaded, version, self._read_list(loaded))
        self.snapshot.rehearse(in_full=False)

    def refresh(self) -> None:
        if self.has_swapped:  # a look later, when the requests that held the old model have ended
            self.has_swapped = False
            _return_freed_memory()
        if self.model_file.has_settled_anew():
            self._swap("model", lambda: Snapshot(*self._read_model(), self.snapshot.available_ids))
            if self.list_file and "availability" in self.refused:
                self.list_file.tried = ()  # it may have been written for this model
        if self.list_file and self.list_file.has_settled_anew():
            self._swap(
                "availability", lambda: replace(self.snapshot, available_ids=self._read_list(self.snapshot.model))
            )

    def _swap(self, file: str, build: Callable[[], Snapshot]) -> None:
        try:
            snapshot = build()
            snapshot.rehearse(in_full=True)
        except Exception as error:  # whatever is wrong with a new file, the old one goes on serving
            self.refused = self.refused | {file: str(error) if isinstance(error, InputError) else repr(error)}
            note(f"Kept the old {file}: {self.refused[file]}")
            return
        self.snapshot, self.has_swapped = snapshot, True
        self.refused = {other: why for other, why in self.refused.items() if other != file}
        note(f"Reloaded the {file}: version {snapshot.version}, {snapshot.available_count:,} items available.")

    def _read_model(self) -> tuple[Recommender, str]:
        file = self.model_file
        while True:  # again, if another file took its place meanwhile
            before = file.signature()
            model, version = load(file.path), storage.version(file.path)
            if file.signature() == before:
                return model, version

    def _read_list(self, model: Recommender) -> list[Id] | None:
        if self.list_file is None:
            return None
        from nextitem.serving.availability import read_available

        return read_available(self.list_file.path, model.catalogue)


def _return_freed_memory() -> None:
    """glibc keeps an old model's pages, so that without this each reload leaves the process larger."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
