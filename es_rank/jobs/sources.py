"""Logs from files and indices, reduced to daily counts."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import orjson

from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.client import Engine, with_retries
from es_rank.engine.index import describe
from es_rank.errors import ConfigError
from es_rank.logs import files
from es_rank.logs.database import Database
from es_rank.logs.files import LogFile
from es_rank.logs.read import Reading, read
from es_rank.logs.reduce import Reduction, reduce
from es_rank.model import day_of
from es_rank.progress import bar, log
from es_rank.signals.weigh import Weighing, weigh

File = str | os.PathLike[str]
Logs = File | Iterable[File]
When = str | date | None
INDEX_PREFIX = "index:"


@dataclass(frozen=True)
class Loaded:
    reading: Reading
    reduction: Reduction


def names_in(logs: Logs) -> list[str]:
    return [os.fspath(each) for each in ([logs] if isinstance(logs, str | os.PathLike) else logs)]


def load(database: Database, logs: Logs, config: Config, engine: Engine | None = None) -> Loaded:
    names = names_in(logs)
    found = files.find(name for name in names if not name.startswith(INDEX_PREFIX))
    for number, name in enumerate(name for name in names if name.startswith(INDEX_PREFIX)):
        if engine is None:
            raise ConfigError(f"'{name}' is read from the cluster. Give its URL with --url.")
        found.append(_download(engine, name, database.folder / f"index-{number}.jsonl"))
    log.info("Reading %s", found[0].name if len(found) == 1 else f"{len(found):,} files")
    reading = read(database, bar("Reading", len(found), "files", found), config)
    log.info("Counting %s rows", f"{sum(file.rows for file in reading.files):,}")
    return Loaded(reading, reduce(database, config))


def weigh_as_of(database: Database, config: Config, now: When) -> Weighing:
    log.info("Measuring position bias and decaying the counts")
    return weigh(database, config, day_number(now), age_from_today=now is not None)


def day_number(now: When) -> int:
    try:
        moment = datetime.fromisoformat(now) if isinstance(now, str) else now or datetime.now(UTC)
    except ValueError:
        raise ConfigError(f"now is '{now}'. Write it as 2026-01-31 or 2026-01-31T12:00:00Z.") from None
    if isinstance(moment, datetime):
        moment = (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    return day_of(moment)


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
