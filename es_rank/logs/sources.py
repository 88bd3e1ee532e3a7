"""Logs from files and indices, reduced to daily counts."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import orjson

from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.client import Engine, with_retries
from es_rank.engine.index import describe
from es_rank.errors import ConfigError
from es_rank.log import log
from es_rank.logs import files
from es_rank.logs.files import LogFile
from es_rank.logs.read import FilesRead, read
from es_rank.logs.reduce import Totals, reduce
from es_rank.progress import bar
from es_rank.tables.database import Database, Table

File = str | os.PathLike[str]
Logs = File | Iterable[File]
INDEX_PREFIX = "index:"


@dataclass(frozen=True)
class Counts:
    """What the logs hold."""

    # A row for each day, query, doc_id, position, version, slot and searched, with its impressions, clicks, carts and
    # purchases. viewer_bits and clicker_bits have one of 62 bits set for each person who saw or chose it.
    daily: Table
    person_clicks: Table  # user_id, doc_id, ms, position
    files: FilesRead
    totals: Totals

    def ids(self) -> Table:
        return self.daily.database.create("ids", f"SELECT DISTINCT doc_id FROM {self.daily}")


def names_in(logs: Logs) -> list[str]:
    return [os.fspath(each) for each in ([logs] if isinstance(logs, str | os.PathLike) else logs)]


def count(database: Database, logs: Logs, config: Config, engine: Engine | None = None) -> Counts:
    names = names_in(logs)
    found = files.find(name for name in names if not name.startswith(INDEX_PREFIX))
    for number, name in enumerate(name for name in names if name.startswith(INDEX_PREFIX)):
        if engine is None:
            raise ConfigError(f"'{name}' is read from the cluster. Give its URL with --url.")
        found.append(_download(engine, name, database.folder / f"index-{number}.jsonl"))
    log.info("Reading %s", found[0].name if len(found) == 1 else f"{len(found):,} files")
    reading = read(database, bar("Reading", len(found), "files", found), config)
    log.info("Counting %s rows", f"{sum(file.rows for file in reading.files):,}")
    totals = reduce(database, config)
    return Counts(Table(database, "counts"), Table(database, "person_clicks"), reading, totals)


def _download(engine: Engine, source: str, target: Path) -> LogFile:
    name = source.removeprefix(INDEX_PREFIX)
    indices = describe(engine, name)
    size = min(2000, *(index.max_window for index in indices))

    def attempt() -> None:
        with target.open("wb") as file, bar(f"Fetching {name}", None, "events") as progress:
            for hits in scan.pages(engine, name, indices, {}, size):
                file.writelines(orjson.dumps(hit.get("_source", {})) + b"\n" for hit in hits)
                progress.update(len(hits))

    with_retries(attempt)
    return LogFile(source, target)
