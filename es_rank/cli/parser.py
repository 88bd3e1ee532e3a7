"""The command line's arguments. Nothing heavy is imported here."""

import argparse
import os
from typing import Any

from es_rank.choices import ESTIMATORS, FORMS, OPENSEARCH_VERSIONS, SIMILARITIES, SIMULATED_USERS

_TEMPLATE = "your search body as JSON, with {{query}} where the query goes"
_LOGS = "log files, folders or globs, here or at s3://, gs:// or abfs://, or index:NAME for logs in the cluster"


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
            sub.add_argument(
                "--index", required=index, metavar="NAME", help="the index or alias that your app searches"
            )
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
        sub.add_argument("--body", metavar="FILE", help="your search body as JSON, or -; it may hold {{query}}")
        sub.add_argument("--scope", metavar="NAME", help="rank as for this region, tenant or surface")
        return sub

    demo = command("demo", "show the whole kit on a generated shop, on a local OpenSearch", config=False)
    demo.add_argument("--output", default="es-rank-report.html", metavar="FILE.html")

    engine = command("engine", "start or stop a local OpenSearch", config=False)
    engine.add_argument("action", choices=("start", "stop", "status"))
    engine.add_argument("--port", type=int, default=9200)
    engine.add_argument("--version", choices=OPENSEARCH_VERSIONS, default=OPENSEARCH_VERSIONS[0])

    init = command("init", "inspect an index, test the engine and write es-rank.toml", index=True, config=False)
    init.add_argument("--output", default="es-rank.toml", metavar="FILE")

    dated(command("check", "say what logs hold and what is wrong with them", logs=True, index=False))

    update = writing(dated(command("update", "turn logs into popularity, and publish it", logs=True, index=True)))
    update.add_argument("--dry-run", action="store_true", help="write nothing")
    update.add_argument("--body", metavar="FILE", help=f"with --dry-run, show how pages would change: {_TEMPLATE}")
    update.add_argument("--force", action="store_true", help="publish even if the feed looks broken")

    rollup = command("rollup", "reduce logs to daily counts", logs=True, index=False)
    rollup.add_argument("--output", required=True, metavar="FILE.parquet")
    rollup.add_argument("--spark", metavar="MASTER", help="run on this Spark master, such as spark://host:7077")

    writing(command("rollback", "return to the ranking before the last update", index=True))
    writing(command("uninstall", "remove es_rank's values, scripts and side index", index=True))

    searching(command("query", "print a search body with the multipliers in it", index=True))
    search = searching(command("search", "run a search, and show why each hit stands where it does", index=True))
    search.add_argument("--size", type=int)
    search.add_argument("--session", metavar="ID")
    search.add_argument("--user", metavar="ID")

    explain = command("explain", "say why a document is where it is for a query, on the page or not", index=True)
    explain.add_argument("text", metavar="QUERY", help="what the person typed")
    explain.add_argument("--doc", required=True, metavar="ID", help="the id that your logs use")
    explain.add_argument("--body", metavar="FILE", help=_TEMPLATE)
    explain.add_argument("--scope", metavar="NAME", help="rank as for this region, tenant or surface")

    caps = command("caps", "print the most that each signal, and all together, can do", index=False)
    caps.add_argument("--body", metavar="FILE", help="your search body as JSON, to see which of its boosts can lose")

    export = command("export", "give stored scripts and a search template, or the documents' values", index=True)
    export.add_argument("--install", action="store_true", help="store the scripts in the cluster too")
    export.add_argument("--values", metavar="FILE.jsonl", help="write each document's values to a file instead")

    report = dated(command("report", "show whether the ranking feeds on itself", logs=True, index=True))
    report.add_argument("--output", metavar="FILE.html", help="the page to write")
    report.add_argument("--by", choices=("day", "week"))
    report.add_argument("--created-field", metavar="FIELD", help="the date on which each document was created")
    report.add_argument("--budget", type=float, metavar="SHARE", help="of clicks, for promotion (default: 0.05)")
    report.add_argument("--min-coverage", type=float, metavar="SHARE", help="exit with 3 below this")
    report.add_argument("--max-gini", type=float, metavar="GINI", help="exit with 3 above this")
    report.add_argument("--strict", action="store_true", help="exit with 3 if the verdict finds anything wrong")

    tune = dated(command("tune", "recommend k, w, w_query and the half-life", logs=True, index=True))
    tune.add_argument("--body", metavar="FILE", help=_TEMPLATE)
    tune.add_argument("--judgments", metavar="FILE", help="judge by these grades instead of later clicks")
    tune.add_argument("--output", metavar="FILE.html", help="a page with the chart")

    simulate = command("simulate", "compare rankings in a closed loop of simulated clicks")
    simulate.add_argument("--catalogue", metavar="FILE", help="your products (default: a generated shop)")
    simulate.add_argument("--judgments", metavar="FILE", help="your queries, with their graded products")
    simulate.add_argument("--fields", nargs="+", metavar="FIELD", help="the catalogue's text fields")
    simulate.add_argument("--days", type=int, metavar="N", help="default: 60")
    simulate.add_argument("--searches-per-day", type=int, metavar="N", help="default: 3000")
    simulate.add_argument("--users", choices=SIMULATED_USERS, help="how people read a page")
    simulate.add_argument("--drift", type=float, metavar="SHARE", help="of products whose appeal changes each day")
    simulate.add_argument("--regulars", type=int, metavar="N", help="N returning people with tastes of their own")
    simulate.add_argument("--unseen-share", type=float, metavar="SHARE", help="of searches, never typed before")
    simulate.add_argument("--small-scope-share", type=float, metavar="SHARE", help="of searches, from a second region")
    simulate.add_argument("--hostile", action="store_true", help="add a crawler and click fraud")
    simulate.add_argument("--viral", action="store_true", help="let a product take off each day")
    simulate.add_argument("--relisted", action="store_true", help="give a best-seller a new id each day")
    simulate.add_argument("--seed", type=int, metavar="N")
    simulate.add_argument("--logs", metavar="FOLDER", help="keep es_rank's simulated logs here")
    simulate.add_argument("--output", metavar="FILE", help="an .html page, or an .svg chart")

    judgments = dated(command("judgments", "turn logs into training and evaluation data", logs=True, index=False))
    judgments.add_argument("--output", required=True, metavar="FILE")
    judgments.add_argument("--estimator", choices=ESTIMATORS, default=ESTIMATORS[0])
    judgments.add_argument("--form", choices=FORMS, default=FORMS[0])
    judgments.add_argument("--similarity", choices=SIMILARITIES, default=SIMILARITIES[0])
    judgments.add_argument("--vectors", metavar="FILE", help="doc_id, with a vector or text")
    judgments.add_argument("--field", metavar="FIELD", help="the index's vector or text field (default: all its text)")
    judgments.add_argument("--body", metavar="FILE", help=f"for rank-eval: {_TEMPLATE}")

    for each in (report, tune, judgments):
        each.add_argument("--scope", metavar="NAME", help="look at this region, tenant or surface only")
    return root
