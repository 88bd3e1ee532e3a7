"""Find log files, here or in an object store, and bring each to where DuckDB can read it."""

import bz2
import glob
import lzma
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from pyarrow import ArrowException, fs

from es_rank.errors import LogError

_LOG_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"}
_ARROW_CODECS = {".gz": "gzip", ".zst": "zstd"}
_PYTHON_CODECS = {".bz2": bz2.BZ2File, ".xz": lzma.LZMAFile}
_REMOTE = ("s3://", "gs://", "gcs://", "abfs://", "abfss://")


@dataclass(frozen=True)
class LogFile:
    name: str
    path: Path
    # A file that merely lies in a named folder, such as a licence, may turn out not to be a log.
    optional: bool = False
    store: fs.FileSystem | None = None  # that holds it, if this machine does not
    stamp: tuple[int, int] | None = None  # its size and time of change, when it was found

    def unpacked(self, scratch: Path) -> Path:
        """The file itself, if it is here and is not compressed."""
        suffix, copy = self.path.suffix.lower(), scratch / "unpacked"
        if not self.store and suffix not in _ARROW_CODECS | _PYTHON_CODECS:
            return self.path
        store = self.store or fs.LocalFileSystem()
        with store.open_input_stream(str(self.path), _ARROW_CODECS.get(suffix)) as stream, copy.open("wb") as target:
            shutil.copyfileobj(_PYTHON_CODECS[suffix](stream) if suffix in _PYTHON_CODECS else stream, target, 2**22)
        return copy


def pattern_of(path: Path) -> str:
    """The path as DuckDB must be given it."""
    return glob.escape(str(path))


def find(sources: Iterable[str | Path]) -> list[LogFile]:
    """Each file that the paths, folders and globs name, once."""
    found: dict[Path, LogFile] = {}
    for source in map(str, sources):
        files = _remote(source) if source.startswith(_REMOTE) else _local(source)
        if not files:
            raise LogError(f"No log file at {_public(source)}. Give a file, a folder of files or a glob.")
        found |= {file.path: file for file in files}
    return list(found.values())


def _local(source: str) -> list[LogFile]:
    given = Path(source).expanduser()
    matches = [given] if given.exists() else sorted(map(Path, glob.glob(str(given), recursive=True)))  # noqa: PTH207
    files = []
    for match in matches:
        within = [file for file in sorted(match.rglob("*")) if file.is_file() and not _is_hidden(file, match)]
        for file in within if match.is_dir() else [match]:
            status, optional = file.stat(), file != match and not _is_named_like_a_log(file)
            files.append(LogFile(str(file), file.resolve(), optional, stamp=(status.st_size, status.st_mtime_ns)))
    return files


def _remote(source: str) -> list[LogFile]:
    """A `*` matches across folders, since a store has none."""
    try:
        store, given = fs.FileSystem.from_uri(source)
        root = given.partition("*")[0].rpartition("/")[0] if "*" in given else given.rstrip("/")
        infos = [store.get_file_info(root)]
        if infos[0].type == fs.FileType.Directory:
            infos = sorted(store.get_file_info(fs.FileSelector(root, recursive=True)), key=lambda info: info.path)
    except (OSError, ArrowException) as error:
        cause = str(error).replace(source, _public(source)).rstrip(".")
        raise LogError(f"Cannot list {_public(source)}: {cause}. Check the path and the credentials.") from None
    files = []
    for info in infos:
        path, is_named = Path(info.path), info.path == root or "*" in given
        if info.is_file and not _is_hidden(path, Path(root)) and ("*" not in given or _matches(info.path, given)):
            name, optional = f"{urlsplit(source).scheme}://{info.path}", not (is_named or _is_named_like_a_log(path))
            files.append(LogFile(name, path, optional, store, (info.size, info.mtime_ns)))
    return files


def _matches(path: str, pattern: str) -> bool:
    return fnmatchcase(path, pattern.replace("**/", "*"))


def _public(source: str) -> str:
    """Without the keys that a store's address may hold."""
    return re.sub(r"(?<=://)[^/]*:.*@", "", source).partition("?")[0] if source.startswith(_REMOTE) else source


def _is_named_like_a_log(file: Path) -> bool:
    return any(suffix.lower() in _LOG_SUFFIXES for suffix in file.suffixes)


def _is_hidden(file: Path, folder: Path) -> bool:
    """Which includes what Spark leaves beside its output, such as _SUCCESS."""
    return any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
