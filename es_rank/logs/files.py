"""Find log files, and look at their first bytes."""

import bz2
import glob
import io
import lzma
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from es_rank.errors import LogError

FIRST_BYTES = 256 * 1024  # from which a layout is worked out
_LOG_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"}
_STREAMED = {".gz": "gzip", ".zst": "zstd"}
_UNPACKED = {".bz2": bz2.BZ2File, ".xz": lzma.LZMAFile}  # DuckDB cannot stream these


@dataclass(frozen=True)
class LogFile:
    name: str
    path: Path
    # A file that merely lies in a named folder, such as a licence, may turn out not to be a log.
    optional: bool = False

    @property
    def compression(self) -> str | None:
        return _STREAMED.get(self.path.suffix.lower())

    @property
    def pattern(self) -> str:
        """The path as DuckDB must be given it."""
        return glob.escape(str(self.path))

    def first_bytes(self) -> bytes:
        with pa.input_stream(self.path, compression=self.compression) as stream:
            return bytes(stream.read(FIRST_BYTES))

    def unpacked(self, scratch: Path) -> "LogFile":
        if not (opener := _UNPACKED.get(self.path.suffix.lower())):
            return self
        return self._copied(opener(self.path), scratch)

    def with_one_line_ending(self, scratch: Path) -> "LogFile":
        return self._copied(pa.input_stream(self.path, compression=self.compression), scratch)

    def _copied(self, stream: Any, scratch: Path) -> "LogFile":
        # Latin-1 passes every byte through, and text mode turns each kind of line ending into one.
        with (
            io.TextIOWrapper(stream, "latin-1") as source,
            tempfile.NamedTemporaryFile("w", encoding="latin-1", dir=scratch, delete=False) as copy,
        ):
            shutil.copyfileobj(source, copy)
        return LogFile(self.name, Path(copy.name), self.optional)


def find(sources: Iterable[str | Path]) -> list[LogFile]:
    """Each file that the paths, folders and globs name, once."""
    found: dict[Path, LogFile] = {}
    for source in sources:
        given = Path(source).expanduser()
        matches = [given] if given.exists() else sorted(map(Path, glob.glob(str(given), recursive=True)))  # noqa: PTH207
        files = [file for match in matches for file in _within(match)]
        if not files:
            raise LogError(f"No log file at {source}. Give a file, a folder of files or a glob.")
        found |= {file.path: file for file in files}
    return list(found.values())


def _within(path: Path) -> list[LogFile]:
    if not path.is_dir():
        return [LogFile(str(path), path.resolve())]
    return [
        LogFile(str(file), file.resolve(), optional=not _is_named_like_a_log(file))
        for file in sorted(path.rglob("*"))
        if file.is_file() and not _is_hidden(file.relative_to(path))
    ]


def _is_named_like_a_log(file: Path) -> bool:
    return any(suffix.lower() in _LOG_SUFFIXES for suffix in file.suffixes)


def _is_hidden(file: Path) -> bool:
    """Which includes what Spark leaves beside its output, such as _SUCCESS."""
    return any(part.startswith((".", "_")) for part in file.parts)
