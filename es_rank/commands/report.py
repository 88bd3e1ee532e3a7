"""`report`: is the ranking feeding on itself?"""

import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from es_rank import charts
from es_rank.catalogue.contents import read_logged
from es_rank.catalogue.target import Target
from es_rank.checking import findings
from es_rank.config import Config
from es_rank.engine import scan
from es_rank.errors import ConfigError, LogError
from es_rank.logs.rollups import load
from es_rank.logs.sources import File, Logs, weigh_as_of
from es_rank.publish.settings import settings_for
from es_rank.rendering import render
from es_rank.reporting.monitoring import Figures, figures
from es_rank.reporting.verdict import Line, verdict
from es_rank.scoring.caps import Caps, caps
from es_rank.signals.examination import Examination, default_curve
from es_rank.signals.shrink import shrink
from es_rank.stored.days import When, date_of
from es_rank.tables.database import scratch_database

_LIKE_CREATED = re.compile(r"creat|publish|added|listed|first_seen", re.I)


@dataclass(frozen=True)
class Report(Figures):
    index: str
    documents: int
    last_day: str
    coverage: float
    gini: float
    verdict: list[Line]
    failed: list[str]  # the thresholds that were crossed
    budget: float
    created_field: str | None
    examination: Examination
    k: float
    caps: Caps
    notes: list[str]


def report(
    client: Any,
    index: str,
    logs: Logs,
    output: File | None = None,
    *,
    config: Config | None = None,
    now: When = None,
    by: str | None = None,
    created_field: str | None = None,
    budget: float = 0.05,
    min_coverage: float = 0.0,
    max_gini: float = 1.0,
    strict: bool = False,
) -> Report:
    """Write one self-contained HTML page, and return its figures. Nothing in the cluster changes.

    `budget` is the share of clicks that promotion may cost. With `strict`, any bad line of the verdict fails.
    """
    config = settings_for(config, client, index)
    if not all(0 <= share <= 1 for share in (budget, min_coverage, max_gini)) or by not in (
        None,
        "day",
        "week",
    ):
        raise ConfigError("budget, min_coverage and max_gini are shares from 0 to 1, and by is day or week.")
    target = Target.of(client, index, config)
    target = replace(target, created_field=_created_field(target, created_field))
    documents = scan.count(target.engine, index)
    with scratch_database() as database:
        loaded = load(database, logs, config, target.engine)
        weighing = weigh_as_of(database, config, now)
        read_logged(database, target)
        if not database.value("SELECT sum(impressions) FROM usable SEMI JOIN catalogue USING (doc_id)"):
            raise LogError(
                f"The logs hold no impression of a document in '{index}'. Log impressions, and check id_field."
            )
        fit = shrink(database, weighing, config, documents)
        found = figures(database, fit, weighing.day, documents, by)
    lines, whole = verdict(found, budget), found.whole
    failed = [line.text for line in lines[1:] if strict and line.tone == "bad"]
    failed += [f"Coverage is {whole.coverage:.1%}, below {min_coverage:.1%}."] * (whole.coverage < min_coverage)
    failed += [f"The Gini of impressions is {whole.gini:.3f}, above {max_gini}."] * (whole.gini > max_gini)
    result = Report(
        **vars(found),
        index=index,
        documents=documents,
        last_day=date_of(weighing.day).isoformat(),
        coverage=whole.coverage,
        gini=whole.gini,
        verdict=lines,
        failed=failed,
        budget=budget,
        created_field=target.created_field,
        examination=weighing.examination,
        k=config.k or fit.k,
        caps=caps(config),
        notes=[each.unquoted() for each in (*findings.in_logs(loaded), *findings.in_signal(weighing))],
    )
    if output:
        Path(output).write_text(render("pages/report.html.j2", r=result, charts=_charts(result)), encoding="utf-8")
    return result


def _created_field(target: Target, named: str | None) -> str | None:
    dates = sorted(
        {name for index in target.indices for name, spec in index.fields.items() if spec.get("type") == "date"}
    )
    if named and named not in dates:
        raise ConfigError(
            f"created_field '{named}' is not a date field of the index (those are: {', '.join(dates) or 'none'})."
        )
    likely = list(filter(_LIKE_CREATED.search, dates))
    return named or (likely[0] if len(likely) == 1 else None)


def _charts(result: Report) -> dict[str, str]:
    starts = [date.fromisoformat(each.start) for each in result.periods]

    def over_time(series: dict[str, str], **options: Any) -> str:
        values = {label: [getattr(each, name) for each in result.periods] for label, name in series.items()}
        return charts.lines(starts, values, **options)

    curve = result.examination
    positions = np.arange(1, len(curve.curve) + 1)
    drawn = {
        "coverage": over_time({"Shown at least once": "coverage"}, percent=True),
        "gini": over_time({"Impressions": "gini", "Estimated relevance": "relevance_gini"}, from_zero=False),
        "shares": over_time({"Long tail": "tail_share", "Top 1%": "top_percent_share"}, percent=True),
        "cost": over_time(
            {"Exploration": "explore_cost", "Tail floor": "floor_cost"},
            percent=True,
            limit=("Budget", result.budget),
        ),
        "rates": charts.histogram(result.rate_edges, result.rate_counts, result.k, "Shrunk clicks per examination"),
        "examination": charts.lines(
            positions.tolist(),
            {"In use": curve.curve, "1 / position": default_curve(positions).tolist()},
            "Position",
            band=(curve.low, curve.high) if curve.low and curve.high else None,
        ),
    }
    if any(each.churn is not None for each in result.periods):
        drawn["churn"] = over_time({"New in the top ten": "churn"}, percent=True)
    if any(each.median_age is not None for each in result.periods):
        drawn["age"] = over_time({"Median age": "median_age"}, y_label="Days")
    if new := result.newcomers:
        drawn["new"] = charts.lines(
            range(len(new.shown_by_day)),
            {"Shown at least once": new.shown_by_day},
            "Days since created",
            percent=True,
        )
    return drawn
