"""`tune`: recommend k, w, w_query and the half-life."""

from pathlib import Path
from typing import Any

from es_rank.catalogue.contents import read_contents
from es_rank.catalogue.target import Target
from es_rank.config import Config
from es_rank.logs.sources import File, Logs, count
from es_rank.publish.settings import published_state, settings_for
from es_rank.stored.days import When, day_number
from es_rank.tables.database import scratch_database
from es_rank.traffic.scopes import logged_scope
from es_rank.tuning import samples
from es_rank.tuning.advice import Advice, advise
from es_rank.tuning.grades import grades_by_logged_id
from es_rank.tuning.page import write_page
from es_rank.tuning.querying import commonest_queries, matches_for, ranked_pages


def tune(
    client: Any,
    index: str,
    logs: Logs,
    *,
    body: Any = None,
    judgments: File | None = None,
    scope: str | None = None,
    config: Config | None = None,
    now: When = None,
    output: File | None = None,
) -> Advice:
    """Replay the commonest queries, or the judged ones, through `body`, which holds {{query}}.

    Each is replayed in each of its scopes, or in `scope` only, and gains are against what served the logs.
    `output` is an HTML page to write. Nothing in the cluster changes.
    """
    config, today = settings_for(config, client, index), day_number(now)
    target, models = Target.of(client, index, config), published_state(client, index).models

    with scratch_database() as database:
        counts = count(database, logs, config, target.engine)
        scope = logged_scope(counts.daily, scope)
        grades = grades_by_logged_id(database, judgments, target, scope) if judgments else {}
        contents = read_contents(target, counts.ids())
        daily, catalogue = counts.renamed(contents.aliases).daily, contents.catalogue()
        queries = list(dict.fromkeys(each.query for each in grades)) or commonest_queries(ranked_pages(daily, scope))
        matches = matches_for(target, body, queries)
        # Each of these weighs the counts and fits the signals, once for every half-life that is tried.
        if grades:
            experiment = samples.from_judgments(daily, catalogue, matches, config, today, models, scope, grades)
        else:
            experiment = samples.from_logs(daily, catalogue, matches, config, today, models, scope)

    advice = advise(experiment)
    if output:
        write_page(Path(output), advice, index, experiment.measure)
    return advice
