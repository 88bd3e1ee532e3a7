"""`check`: what logs hold, and what is wrong with them."""

from dataclasses import dataclass
from typing import Any

from es_rank.catalogue.contents import read_contents
from es_rank.catalogue.target import Target
from es_rank.checking import findings
from es_rank.checking.signal_findings import in_signal
from es_rank.config import Config
from es_rank.engine.client import Engine
from es_rank.errors import LogError
from es_rank.logs.findings import Finding
from es_rank.logs.read import FileSummary
from es_rank.logs.reduce import Totals
from es_rank.logs.sources import Logs, count
from es_rank.publish.settings import settings_for
from es_rank.signals.examination import Examination
from es_rank.signals.weigh import weigh
from es_rank.stored.days import When
from es_rank.tables.database import scratch_database


@dataclass(frozen=True)
class CheckResult(Totals):
    files: list[FileSummary]
    first_day: str | None
    last_day: str | None
    queries: int
    documents: int
    other_actions: dict[str, int]
    other_lists: dict[str, int]
    suggestion: str  # settings that would read more of the logs, as TOML
    examination: list[float]
    examination_low: list[float] | None
    examination_high: list[float] | None
    examination_source: str
    unknown: int | None
    findings: list[Finding]


def check(
    logs: Logs,
    *,
    client: Any = None,
    index: str | None = None,
    config: Config | None = None,
    now: When = None,
) -> CheckResult:
    """Say what the logs hold and what is wrong with them. With an index, also which ids it lacks."""
    config = settings_for(config, client, index)
    target = Target.of(client, index, config.replace(category_field=None, interest_fields=None)) if index else None
    with scratch_database() as database:
        counts = count(database, logs, config, client and Engine(client))
        found = list(findings.in_logs(counts))
        try:
            weighed = weigh(counts, config, now)
            examination = weighed.examination
            found += in_signal(weighed)
        except LogError as error:
            examination = Examination("default", [1.0])
            if counts.totals.clicks:
                found.append(Finding("Nothing can be learnt from these logs.", str(error)))
            else:
                found.append(
                    Finding("No click, cart or purchase counts yet.", "Log clicks, or map them under [actions].")
                )
        unknown = None
        if target:
            unknown = read_contents(target, counts.ids()).unknown_ids()
            found += findings.in_ids(unknown, counts, target.id_field)
        queries, documents = counts.distinct("query"), counts.distinct("doc_id")
        first_day, last_day = counts.period()
    return CheckResult(
        **vars(counts.totals),
        files=counts.files.files,
        first_day=first_day,
        last_day=last_day,
        queries=queries,
        documents=documents,
        other_actions=dict(sorted(counts.files.other_actions.items())),
        other_lists=dict(counts.files.other_lists.most_common()),
        suggestion=counts.files.suggestion,
        examination=examination.curve,
        examination_low=examination.low,
        examination_high=examination.high,
        examination_source=examination.source,
        unknown=unknown.missing if unknown else None,
        findings=found,
    )
