"""Copy an index of events, such as UBI's, to a file that is then read like any other."""

from pathlib import Path

import orjson

from es_rank.engine import scan
from es_rank.engine.client import Engine, with_retries
from es_rank.engine.index import describe
from es_rank.logs.files import LogFile
from es_rank.progress import bar

INDEX_PREFIX = "index:"
_PAGE_SIZE = 2000


def download(engine: Engine, source: str, path: Path) -> LogFile:
    name = source.removeprefix(INDEX_PREFIX)
    indices = describe(engine, name)
    size = min(_PAGE_SIZE, *(index.max_window for index in indices))

    def attempt() -> None:
        with path.open("wb") as file, bar(f"Fetching {name}", None, "events") as progress:
            for hits in scan.pages(engine, name, indices, {}, size):
                file.writelines(orjson.dumps(hit.get("_source", {})) + b"\n" for hit in hits)
                progress.update(len(hits))

    with_retries(attempt)
    return LogFile(source, path)
