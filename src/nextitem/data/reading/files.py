"""A file's bytes as plain UTF-8 on disk, where Polars can stream them. Most files are that already, and stay put."""

import codecs
import lzma
import re
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from nextitem.data.reading.table import Hints
from nextitem.errors import InputError

CHUNK = 2**20
_EVIDENCE = 20_000  # bytes
# Logs shrink 5 to 50 times. Something that grows by far more is built to fill the disk.
MAX_EXPANSION, FREE_EXPANSION = 200, 64 * 2**20
_COMPRESSED = re.compile(rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd")  # gzip, bzip2, xz, Zstandard
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1250", "cp1251")
_ENCODINGS_OF_OTHER_SCRIPTS = ("cp1253", "cp1254", "cp1255", "cp1256", "cp874", "gb18030", "big5", "cp932", "cp949")


class NoTable(InputError):
    """A file that is empty, or of a kind that holds no table."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    head: str  # its first lines
    has_quotes: bool
    guessed_encoding: str | None


def scratch_file(scratch: Path, mode: str = "wb", **options: Any) -> IO[Any]:
    return tempfile.NamedTemporaryFile(mode, dir=scratch, delete=False, **options)


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def copy(stream: IO[Any], scratch: Path, packed: tuple[str, int] | None = None) -> Path:
    """A stream's content as a file. `packed` is the name and size of the file that it is being unpacked from."""
    with scratch_file(scratch) as target:
        while chunk := stream.read(CHUNK):
            target.write(chunk.encode() if isinstance(chunk, str) else chunk)
            if packed:
                check_expansion(*packed, target.tell())
    return Path(target.name)


def check_expansion(name: str, packed: int, size: int) -> None:
    if size > FREE_EXPANSION + MAX_EXPANSION * packed:
        raise InputError(f"{name} unpacks to over {MAX_EXPANSION} times its size. If that is right, unpack it first.")


def unpacked(path: Path, name: str, scratch: Path) -> Path:
    if not _COMPRESSED.match(first_bytes(path, 8)):
        return path
    from xopen import xopen

    try:
        with path.open("rb") as raw, xopen(raw, "rb", threads=0) as stream:
            return copy(stream, scratch, (name, path.stat().st_size))
    except InputError:
        raise
    except Exception as error:  # each decompressor has an error class of its own
        raise InputError(f"{name} cannot be unpacked: {error}. It may be cut short; copy it again.") from error


def extracted(path: Path, name: str, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with zipfile.ZipFile(path) as archive:
        check_expansion(name, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
        try:
            archive.extractall(folder)
        except (RuntimeError, lzma.LZMAError) as error:  # a password, or a method that Python lacks
            raise InputError(f"{name} cannot be unpacked: {error}. Unpack it first.") from error
    return folder


def as_utf8(path: Path, name: str, hints: Hints) -> TextFile:
    evidence, has_quotes = _survey(path)
    encoding = hints.encoding or (_detect(evidence, name) if evidence else "utf-8")
    try:
        if codecs.lookup(encoding).name not in ("utf-8", "ascii"):
            with path.open(encoding=encoding, newline="") as stream:
                path = copy(stream, hints.scratch)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read as {encoding}: {error}. Give its encoding with --encoding.") from error
    is_guess = not hints.encoding and not encoding.lower().startswith(("utf", "ascii"))
    head = next(_chunks(path, CHUNK // 4), b"").decode(errors="replace").lstrip("\ufeff")
    if not head.replace("\0", "").strip():
        raise NoTable(f"{name} is empty.")
    return TextFile(path, head, has_quotes, encoding if is_guess else None)


def _survey(path: Path) -> tuple[bytes, bool]:
    """The lines that show a file's encoding, wherever they stand (none if it is ASCII), and whether it has quotes."""
    start = first_bytes(path, _EVIDENCE)
    if b"\0" in start[:4] or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # wide characters
        return start, True
    evidence, has_quotes = b"", False
    for chunk in _chunks(path):
        has_quotes = has_quotes or b'"' in chunk
        if len(evidence) < _EVIDENCE and not chunk.isascii():
            evidence += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
    return evidence and start[: start.find(b"\n") + 1] + evidence, has_quotes


def _chunks(path: Path, size: int = CHUNK) -> Iterator[bytes]:
    """Pieces that end where a line does, unless it is very long."""
    with path.open("rb") as file:
        while chunk := file.read(size):
            yield chunk + file.readline(CHUNK)


def _detect(evidence: bytes, name: str) -> str:
    import chardet

    # Among all the encodings there are, a few accents cannot tell the usual ones from the exotic.
    found = chardet.detect(evidence, include_encodings=_ENCODINGS + _ENCODINGS_OF_OTHER_SCRIPTS)["encoding"]
    if found is None:
        raise NoTable(f"{name} is not text, Parquet or a spreadsheet. If it is text, give its --encoding.")
    return found
