"""`report`: is the ranking feeding on itself?"""

from pathlib import Path
from typing import Any

from es_rank.catalogue.contents import read_contents
from es_rank.catalogue.target import Target
from es_rank.checking import findings
from es_rank.checking.signal_findings import in_signal
from es_rank.config import Config
from es_rank.logs.sources import File, Logs, count
from es_rank.publish.settings import settings_for
from es_rank.reporting.created_field import with_created_field
from es_rank.reporting.exposure import check_period, check_shown
from es_rank.reporting.figures import measure
from es_rank.reporting.page import write_page
from es_rank.reporting.result import Report
from es_rank.reporting.thresholds import Thresholds
from es_rank.reporting.verdict import verdict
from es_rank.scoring.caps import caps
from es_rank.signals.shrink import fit_signals
from es_rank.signals.weigh import weigh
from es_rank.stored.days import When, date_of
from es_rank.tables.database import scratch_database
from es_rank.traffic.scopes import logged_scope, with_cells_in_scope


def report(
    client: Any,
    index: str,
    logs: Logs,
    output: File | None = None,
    *,
    config: Config | None = None,
    now: When = None,
    scope: str | None = None,
    by: str | None = None,
    created_field: str | None = None,
    budget: float = 0.05,
    min_coverage: float = 0.0,
    max_gini: float = 1.0,
    strict: bool = False,
) -> Report:
    """Write one self-contained HTML page, and return its figures. Nothing in the cluster changes.

    `budget` is the share of clicks that promotion may cost. With `strict`, any bad line of the verdict fails.
    With `scope`, the figures are of that scope's traffic only.
    """
    check_period(by)
    thresholds, config = Thresholds(budget, min_coverage, max_gini, strict), settings_for(config, client, index)
    target = with_created_field(Target.of(client, index, config), created_field)

    with scratch_database() as database:
        counts = count(database, logs, config, target.engine)
        scope = logged_scope(counts.daily, scope)
        contents = read_contents(target, counts.ids())
        weighed = weigh(counts.renamed(contents.aliases), config, now)
        in_scope = with_cells_in_scope(weighed, scope)
        catalogue = contents.catalogue()
        check_shown(in_scope, catalogue, index)
        signals = fit_signals(weighed, catalogue, config)
        figures = measure(in_scope, contents, catalogue, signals, by, config.min_people)

    lines = verdict(figures, budget)
    result = Report(
        **vars(figures),
        index=index,
        scope=scope,
        documents=catalogue.size,
        last_day=date_of(weighed.day).isoformat(),
        coverage=figures.whole.coverage,
        gini=figures.whole.gini,
        verdict=lines,
        failed=thresholds.crossed(figures, lines),
        budget=budget,
        created_field=target.created_field,
        examination=weighed.examination,
        k=config.k or signals.fit.k,
        caps=caps(config),
        notes=[each.unquoted() for each in (*findings.in_logs(counts), *in_signal(weighed))],
    )
    if output:
        write_page(Path(output), result)
    return result
