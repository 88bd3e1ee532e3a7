"""What an update refuses, before it writes anything."""

from es_rank.catalogue.contents import UnknownIds
from es_rank.catalogue.target import Target
from es_rank.checking import findings
from es_rank.config import Config
from es_rank.engine.index import check_numeric
from es_rank.engine.safety import check_safe
from es_rank.engine.side import SideIndex
from es_rank.errors import ConfigError, RefusedError
from es_rank.logs.sources import Counts
from es_rank.publish import sharing
from es_rank.signals.feed import HEALTH_HALF_LIFE
from es_rank.signals.weigh import Weighed
from es_rank.stored.model import Model

# Below these shares the feed is taken to be broken: of the last run's evidence, and of logged ids found.
MIN_EVIDENCE_KEPT = 0.4
MIN_IDS_FOUND = 0.05
_FORCE = "Nothing was written. If that is as it should be, rerun with --force."


def check_index(target: Target, config: Config, *, force: bool) -> None:
    check_safe(target.indices, writing=config.write_documents)
    check_numeric(target.indices, config)
    if config.lambda_max and not target.interest_fields:
        raise ConfigError(
            "lambda_max is above 0, so set category_field or interest_fields to say what people can like."
        )
    is_installed = SideIndex(target.engine, target.name).check_ours()
    if config.write_documents:
        sharing.check_unshared(target, trust_values=is_installed or force)


def check_evidence(weighed: Weighed, last: Model | None, config: Config) -> None:
    if last is None:
        return
    expected = last.recent_clicks * 0.5 ** (max(weighed.day - last.day, 0) / HEALTH_HALF_LIFE)
    if weighed.feed.recent_clicks < MIN_EVIDENCE_KEPT * expected:
        is_new_rule = config.ignore != (last.config.ignore if last.config else ())
        fix = (
            "The rules under [[ignore]] have changed." if is_new_rule else "Pass the whole history, raw or as rollups."
        )
        raise RefusedError(
            f"The evidence has collapsed: these logs hold {weighed.feed.recent_clicks:,.0f} recent clicks, where the "
            f"last update's would give {expected:,.0f}. {fix} {_FORCE}"
        )
    if last.query_buckets and not weighed.cells.database.value(f"SELECT count(query) FROM {weighed.pairs.sums}"):
        raise RefusedError(
            "No event in these logs has a query, and the last update's had. If the column was renamed, set query "
            f"under [columns]: `es-rank check` lists those that were not read. {_FORCE}"
        )


def check_ids(unknown: UnknownIds, counts: Counts, target: Target) -> None:
    if unknown.asked - unknown.missing < MIN_IDS_FOUND * unknown.asked:
        raise RefusedError(f"{next(findings.in_ids(unknown, counts, target.id_field))} {_FORCE}")
