"""Each command: its arguments in, its result out."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import es_rank
from es_rank.cli.printing import as_json, as_text
from es_rank.config import SEARCH_SETTINGS, Config
from es_rank.dsl import Json
from es_rank.engine.client import Engine
from es_rank.engine.client import explain as explained
from es_rank.engine.index import describe
from es_rank.errors import BodyError, ConfigError, EsRankError
from es_rank.log import log
from es_rank.publish.settings import published_settings
from es_rank.scoring.body import any_field, with_query

THRESHOLD_CROSSED = 3
DEFAULT_CONFIG = Path("es-rank.toml")


class Output(NamedTuple):
    result: Any
    template: str | None = None  # None for results that are JSON anyway
    status: int = 0


def run(options: Namespace) -> int:
    def show(output: Output) -> int:
        is_json = options.json or output.template is None
        print(as_json(output.result) if is_json else as_text(str(output.template), output.result))
        return output.status

    try:
        return show(COMMANDS[options.command](options))
    except EsRankError as error:
        if options.json and hasattr(error, "result"):
            show(Output(error.result))
        raise


def _config(options: Namespace) -> Config | None:
    return Config.load(options.config or DEFAULT_CONFIG) if options.config or DEFAULT_CONFIG.exists() else None


def _serving_config(options: Namespace, client: Any) -> Config | None:
    """A command that shows the ranking has the settings that the app has, unless --config names others."""
    local = _config(options)
    if options.config or not (published := published_settings(client, options.index)):
        return local
    if changed := [
        name for name in sorted(SEARCH_SETTINGS) if local and getattr(local, name) != getattr(published, name)
    ]:
        log.warning(
            "These are the published settings. %s differs in %s: run `es-rank update`, or try it with --config.",
            DEFAULT_CONFIG,
            ", ".join(changed),
        )
    return published


def _client(options: Namespace) -> Any:
    if not options.url:
        raise ConfigError("No cluster was named. Give its URL with --url, or set ES_RANK_URL.")
    return es_rank.connect(options.url)


def _optional_client(options: Namespace) -> Any:
    return _client(options) if options.url else None


def _writing(options: Namespace) -> dict[str, Any]:
    return {"config": _config(options), "workers": options.workers, "max_rate": options.max_rate}


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those that were given, so that the functions' own defaults hold for the rest."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _search_body(options: Namespace) -> Json:
    if (body := _body(options)) is None:
        return any_field(options.text)
    filled: Json = with_query(body, options.text or "")
    if filled != body and options.text is None:
        raise BodyError(f"The body in {options.body} has a place for the query. Give the text to search for.")
    return filled


def _body(options: Namespace) -> Json | None:
    if options.body is None:
        return None
    try:
        body: Json = json.loads(sys.stdin.buffer.read() if options.body == "-" else Path(options.body).read_bytes())
    except ValueError as error:
        raise BodyError(f"The body in {options.body} is not valid JSON: {error}.") from None
    return body


def _ranker(options: Namespace) -> es_rank.Ranker:
    client = _client(options)
    describe(Engine(client), options.index)
    ranker = es_rank.Ranker(client, options.index, config=_serving_config(options, client))
    ranker.refresh()
    return ranker


def demo(options: Namespace) -> Output:
    return Output(es_rank.demo(options.output), "demo")


def engine(options: Namespace) -> Output:
    from es_rank.local import named

    if options.action == "start":
        print(f"Starting OpenSearch {options.version}", file=sys.stderr)
        named.start_engine(options.version, options.port)
    elif options.action == "stop":
        named.stop_engine()
    node = named.running()
    about = {"url": node and node.url, "version": node and node.version}
    return Output(about, "engine", status=int(options.action == "status" and node is None))


def init(options: Namespace) -> Output:
    result = es_rank.init(_client(options), options.index, options.output)
    return Output(result, "init", status=int(bool(result.problems)))


def check(options: Namespace) -> Output:
    client, config = _optional_client(options), _config(options)
    return Output(
        es_rank.check(options.logs, client=client, index=options.index, config=config, now=options.now),
        "check",
    )


def update(options: Namespace) -> Output:
    flags = {"now": options.now, "dry_run": options.dry_run, "force": options.force, "body": _body(options)} | _writing(
        options
    )
    return Output(es_rank.update(_client(options), options.index, options.logs, **flags), "update")


def rollup(options: Namespace) -> Output:
    client, config = _optional_client(options), _config(options)
    return Output(
        es_rank.rollup(
            options.logs, options.output, client=client, index=options.index, config=config, spark=options.spark
        ),
        "rollup",
    )


def rollback(options: Namespace) -> Output:
    return Output(es_rank.rollback(_client(options), options.index, **_writing(options)), "undo")


def uninstall(options: Namespace) -> Output:
    return Output(es_rank.uninstall(_client(options), options.index, **_writing(options)), "undo")


def query(options: Namespace) -> Output:
    return Output(_ranker(options).rewrite(_search_body(options), query=options.text, scope=options.scope))


def search(options: Namespace) -> Output:
    ranker, body = _ranker(options), _search_body(options)
    try:
        page = ranker.search(
            body,
            query=options.text,
            session_id=options.session,
            user_id=options.user,
            scope=options.scope,
            size=options.size,
        )
    except EsRankError:
        raise
    except Exception as error:
        raise explained(error, "the search") from error
    return Output(page, "search")


def explain(options: Namespace) -> Output:
    client = _client(options)
    flags: dict[str, Any] = {"body": _body(options), "scope": options.scope, "config": _serving_config(options, client)}
    return Output(es_rank.explain(client, options.index, options.text, options.doc, **flags), "explain")


def caps(options: Namespace) -> Output:
    config = _serving_config(options, _client(options)) if options.index else _config(options)
    return Output(es_rank.caps(config, _body(options)), "caps")


def export(options: Namespace) -> Output:
    client = _client(options)
    bundle = es_rank.export(client, options.index, config=_serving_config(options, client), install=options.install)
    if not options.values:
        return Output(bundle)
    values = es_rank.current_values(client, options.index)
    values.save(options.values)
    return Output({"output": options.values, "documents": len(values.by_id), "model_version": bundle["model_version"]})


def report(options: Namespace) -> Output:
    flags = _given(options, "output", "now", "by", "created_field", "budget", "min_coverage", "max_gini", "strict")
    flags |= _given(options, "scope")
    result = es_rank.report(_client(options), options.index, options.logs, config=_config(options), **flags)
    return Output(result, "report", THRESHOLD_CROSSED if result.failed else 0)


def tune(options: Namespace) -> Output:
    flags = _given(options, "judgments", "scope", "now", "output")
    flags |= {"config": _config(options), "body": _body(options)}
    return Output(es_rank.tune(_client(options), options.index, options.logs, **flags), "tune")


def simulate(options: Namespace) -> Output:
    traffic = _given(options, "days", "searches_per_day", "users", "regulars", "unseen_share", "small_scope_share")
    scenario = es_rank.Scenario(**traffic, **_given(options, "drift", "hostile", "viral", "relisted"))
    flags = _given(options, "catalogue", "judgments", "fields", "seed", "logs", "output")
    return Output(es_rank.simulate(config=_config(options), scenario=scenario, **flags), "simulate")


def judgments(options: Namespace) -> Output:
    flags = _given(options, "estimator", "form", "similarity", "vectors", "field", "index", "scope", "now")
    flags |= {"client": _optional_client(options), "config": _config(options), "body": _body(options)}
    return Output(es_rank.judgments(options.logs, options.output, **flags), "judgments")


COMMANDS: dict[str, Callable[[Namespace], Output]] = {
    "demo": demo,
    "engine": engine,
    "init": init,
    "check": check,
    "update": update,
    "rollup": rollup,
    "rollback": rollback,
    "uninstall": uninstall,
    "query": query,
    "search": search,
    "explain": explain,
    "caps": caps,
    "export": export,
    "report": report,
    "tune": tune,
    "simulate": simulate,
    "judgments": judgments,
}
