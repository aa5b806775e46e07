"""Named arrays under a format number, in one safetensors file: no pickle, checked, and written atomically."""

import hashlib
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from nextitem.errors import InputError

FORMAT = 1
Arrays = dict[str, np.ndarray]
Value = TypeVar("Value")


def under(part: str, values: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{part}/{name}": value for name, value in values.items()}


def part_of(values: Mapping[str, Value], part: str) -> dict[str, Value]:
    prefix = f"{part}/"
    return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}


def from_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def to_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def check_writable(path: Path) -> None:
    """Lets a long job fail before it starts."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or write elsewhere.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"The folder {path.parent} cannot be written to. Write elsewhere.")


def check_replaceable(path: Path, kind: str) -> None:
    """A slip of the hand must not put a model in the place of a log. A damaged or empty model file can go."""
    check_writable(path)
    if path.exists() and path.suffix not in (".nextitem", ".checkpoint"):
        with path.open("rb") as file:
            start = file.read(200)
        if start and f'"nextitem":"{kind}"'.encode() not in start:
            raise InputError(f"{path} exists, and is not a nextitem {kind} file. Write elsewhere, or delete it first.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write. It takes the place of `path` whole, or not at all."""
    check_writable(path)
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, kind: str, arrays: Mapping[str, np.ndarray]) -> None:
    check_replaceable(path, kind)
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    header = {"nextitem": kind, "format": str(FORMAT), "checksum": checksum(contiguous)}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(contiguous, header))


def read(path: Path, kind: str) -> Arrays:
    if not path.is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    damaged = InputError(f"{path} is damaged, or is not a nextitem {kind} file. Copy it again, or train again.")
    try:
        with safetensors.safe_open(path, "numpy", backend="pread") as file:  # a mapped file can crash its reader
            header = file.metadata() or {}
            if header.get("nextitem") != kind or not header.get("format", "").isdecimal():
                raise damaged
            if int(header["format"]) > FORMAT:
                raise InputError(
                    f"{path} has format {header['format']}, and this nextitem reads up to {FORMAT}. Upgrade nextitem."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError:
        raise damaged from None
    if checksum(arrays) != header.get("checksum"):
        raise damaged
    return arrays


def version(path: Path) -> str:
    """The checksum that a sound file's header states, which is a short name for its content."""
    with safetensors.safe_open(path, "numpy", backend="pread") as file:
        return file.metadata()["checksum"]


def checksum(arrays: Mapping[str, np.ndarray]) -> str:
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return f"{total:08x}"


def fingerprint(described: object, arrays: Mapping[str, np.ndarray] | None = None) -> str:
    """A name for some JSON and arrays that no other content will have."""
    digest = hashlib.sha256(json.dumps(described).encode())
    for name, array in sorted((arrays or {}).items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
