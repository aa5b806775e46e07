"""Downloading a benchmark into the cache."""

import hashlib
import http.client
import os
import tempfile
import urllib.request
from pathlib import Path

import platformdirs

from nextitem.data.datasets.preparing import prepare, sequences_checksum
from nextitem.data.datasets.registry import Dataset
from nextitem.errors import InputError
from nextitem.progress import bar

MAX_DOWNLOAD = 512 * 2**20  # the largest source is 23 MB
_TIMEOUT = 60


def cache_folder(given: Path | None = None) -> Path:
    return Path(given or os.environ.get("NEXTITEM_CACHE") or platformdirs.user_cache_path("nextitem")).expanduser()


def fetch(dataset: Dataset, cache: Path | None = None, mirror: str | None = None) -> Path:
    """The folder that holds the set's `events.parquet`, downloaded and checked unless it is there already.

    A mirror is a URL or a folder that holds the source files as `NAME/FILE`.
    """
    folder = cache_folder(cache) / dataset.name
    if (folder / "events.parquet").exists():
        return folder
    if mirror is not None and "://" not in mirror:
        mirror = Path(mirror).expanduser().resolve().as_uri()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=folder) as scratch:
            paths = [Path(scratch, url.rpartition("/")[2]) for url in dataset.urls]
            for url, path in zip(dataset.urls, paths, strict=True):
                _download(f"{mirror.rstrip('/')}/{dataset.name}/{path.name}" if mirror else url, path)
            if dataset.checksum_of == "file":
                _verify(dataset, hashlib.sha256(paths[0].read_bytes()).hexdigest())
            tables = prepare(dataset, paths)
            if dataset.checksum_of == "sequences":
                _verify(dataset, sequences_checksum(tables["events"]))
            for name in sorted(tables, reverse=True):  # the events last: they mark the folder as complete
                tables[name].write_parquet(draft := Path(scratch, f"{name}.parquet"))
                draft.replace(folder / draft.name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder with --cache.") from error
    return folder


def _download(url: str, path: Path) -> None:
    advice = "Try again, or put the file in a folder as NAME/FILE and pass that folder as --mirror."
    with path.open("wb") as file, bar(path.name) as show:
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT) as response:
                size = int(response.headers.get("Content-Length", 0))
                while max(size, file.tell()) <= MAX_DOWNLOAD and (chunk := response.read(2**16)):
                    file.write(chunk)
                    show(file.tell() / size if size else 0)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise InputError(f"Cannot download {url}: {error}. {advice}") from error
        if max(size, file.tell()) > MAX_DOWNLOAD:
            raise InputError(f"{url} is larger than {MAX_DOWNLOAD // 2**20} MiB, so it is not the expected file.")
        if file.tell() < size:
            raise InputError(f"The download of {url} stopped at {file.tell():,} of {size:,} bytes. {advice}")


def _verify(dataset: Dataset, checksum: str) -> None:
    if checksum != dataset.checksum:
        raise InputError(
            f"The download of {dataset.name} has the checksum {checksum}, not {dataset.checksum}. It is damaged, or "
            "its source has changed; nothing was kept."
        )
