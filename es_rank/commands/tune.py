"""`tune`: recommend k, w, w_query and the half-life."""

from pathlib import Path
from typing import Any

from es_rank import charts
from es_rank.catalogue.contents import read_logged
from es_rank.catalogue.target import Target
from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.log import log
from es_rank.logs.rollups import load
from es_rank.logs.sources import File, Logs
from es_rank.offline import datasets as judged
from es_rank.publish.settings import settings_for
from es_rank.rendering import render
from es_rank.stored.days import When, day_number
from es_rank.tables.database import scratch_database
from es_rank.tuning import samples
from es_rank.tuning.advice import Advice, advise
from es_rank.tuning.querying import logged_ids, matches_for

MAX_QUERIES = 500


def tune(
    client: Any,
    index: str,
    logs: Logs,
    *,
    body: Any = None,
    judgments: File | None = None,
    config: Config | None = None,
    now: When = None,
    output: File | None = None,
) -> Advice:
    """Replay the commonest queries, or the judged ones, through `body`, which holds {{query}}.

    `output` is an HTML page to write. Nothing in the cluster changes.
    """
    config, today = settings_for(config, client, index), day_number(now)
    target = Target.of(client, index, config)
    with scratch_database() as database:
        grades = judged.grades(database, judgments) if judgments else None
        if grades and judgments and judged.is_workbench(judgments):
            logged = logged_ids(target, sorted({key for row in grades.values() for key in row}))
            grades = {query: {logged.get(key, key): row[key] for key in row} for query, row in grades.items()}
        load(database, logs, config, target.engine)
        read_logged(database, target)
        commonest = """SELECT query FROM counts WHERE query IS NOT NULL
                       GROUP BY query ORDER BY sum(impressions) DESC, query LIMIT ?"""
        queries = (
            list(grades)[:MAX_QUERIES] if grades else [query for (query,) in database.rows(commonest, MAX_QUERIES)]
        )
        if not (matches := matches_for(target, body, queries)):
            raise LogError(f"No logged query matches anything in '{index}'. Log the query, and check the body.")
        log.info("Replaying %s queries", len(matches))
        if grades:
            advice = advise(*samples.from_judgments(database, matches, config, today, grades), nameable=grades)
        else:
            sampled = samples.from_logs(database, matches, config, today)
            common = database.run("common_queries", min_people=config.min_people).fetchall()
            advice = advise(*sampled, nameable={query for (query,) in common})
    if output:
        Path(output).write_text(_page(advice, index, "judged relevance" if grades else "clicks"), encoding="utf-8")
    return advice


def _page(advice: Advice, index: str, measure: str) -> str:
    marked = {"Current": advice.current, "Recommended" if advice.changes else "Best candidate": advice.best}
    chart = charts.trade_off(
        [(trial.coverage, trial.gain) for trial in advice.trials],
        {name: (trial.coverage, trial.gain) for name, trial in marked.items()},
        f"Gain in {measure}",
    )
    return render("pages/tune.html.j2", r=advice, index=index, chart=chart, marked=marked)
