"""The command line's arguments. Nothing heavy is imported here."""

import argparse
import os
from typing import Any

from es_rank.local import VERSIONS

_LOGS = "log files, folders or globs, or index:NAME for logs in the cluster"


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="es-rank",
        description="Bounded, debiased popularity ranking for Elasticsearch and OpenSearch.",
        epilog="Credentials come from ES_RANK_USERNAME and ES_RANK_PASSWORD, ES_RANK_API_KEY, or ES_RANK_AWS_REGION. "
        "ES_RANK_CA_CERTS names a private CA.",
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, logs: bool = False, index: bool | None = None, config: bool = True) -> Any:
        """`index` is True where one is required, and False where it is optional."""
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if logs:
            sub.add_argument("logs", nargs="+", metavar="LOG", help=_LOGS)
        if logs or index is not None:
            sub.add_argument("--url", default=os.environ.get("ES_RANK_URL"), help="the cluster (default: $ES_RANK_URL)")
        if index is not None:
            sub.add_argument("--index", required=index, metavar="NAME", help="the index or alias that your app searches")
        if config:
            sub.add_argument("--config", metavar="FILE", help="settings (default: es-rank.toml, if it is here)")
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        return sub

    def dated(sub: Any) -> Any:
        sub.add_argument("--now", metavar="TIME", help="count ages from this day, and leave out later events")
        return sub

    def writing(sub: Any) -> Any:
        sub.add_argument("--workers", type=int, default=2, metavar="N", help="parallel bulk requests (default: 2)")
        sub.add_argument("--max-rate", type=float, metavar="N", help="write at most N documents a second")
        return sub

    def searching(sub: Any) -> Any:
        sub.add_argument("text", nargs="?", help="what the person typed")
        sub.add_argument("--body", metavar="FILE", help="your search body as JSON, or - (default: match TEXT anywhere)")
        return sub

    engine = command("engine", "start or stop a local OpenSearch", config=False)
    engine.add_argument("action", choices=("start", "stop", "status"))
    engine.add_argument("--port", type=int, default=9200)
    engine.add_argument("--version", choices=VERSIONS, default=VERSIONS[0])

    init = command("init", "inspect an index, test the engine and write es-rank.toml", index=True, config=False)
    init.add_argument("--output", default="es-rank.toml", metavar="FILE")

    dated(command("check", "say what logs hold and what is wrong with them", logs=True, index=False))

    update = writing(dated(command("update", "turn logs into popularity, and publish it", logs=True, index=True)))
    update.add_argument("--dry-run", action="store_true", help="write nothing")
    update.add_argument("--force", action="store_true", help="publish even if the feed looks broken")

    rollup = command("rollup", "reduce logs to daily counts", logs=True)
    rollup.add_argument("--output", required=True, metavar="FILE.parquet")

    writing(command("rollback", "return to the ranking before the last update", index=True))
    writing(command("uninstall", "remove es_rank's values, scripts and side index", index=True))

    searching(command("query", "print a search body with the multipliers in it", index=True))
    search = searching(command("search", "run a search, and show why each hit stands where it does", index=True))
    search.add_argument("--size", type=int)
    search.add_argument("--session", metavar="ID")
    search.add_argument("--user", metavar="ID")

    command("caps", "print the most that each signal, and all together, can do")

    export = command("export", "give stored scripts and a search template, or the documents' values", index=True)
    export.add_argument("--install", action="store_true", help="store the scripts in the cluster too")
    export.add_argument("--values", metavar="FILE.jsonl", help="write each document's values to a file instead")
    return root
