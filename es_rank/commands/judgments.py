"""`judgments`: logs as training and evaluation data."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from es_rank.catalogue.contents import read_contents
from es_rank.catalogue.target import Target
from es_rank.checking import findings
from es_rank.checking.signal_findings import in_signal
from es_rank.choices import ESTIMATORS, FORMS, SIMILARITIES
from es_rank.config import Config
from es_rank.engine.client import Engine
from es_rank.judging import forms
from es_rank.judging.judgments import graded
from es_rank.judging.relevance import estimate
from es_rank.judging.request import Request
from es_rank.judging.sharing import shareable_part
from es_rank.judging.shown import shown_pairs
from es_rank.judging.vectors import Vectors
from es_rank.logs.sources import File, Logs, count
from es_rank.publish.settings import settings_for
from es_rank.signals.weigh import weigh
from es_rank.stored.days import When
from es_rank.tables.database import scratch_database
from es_rank.traffic.scopes import logged_scope, with_cells_in_scope


@dataclass(frozen=True)
class JudgmentsResult:
    output: str
    queries: int
    pairs: int
    estimator: str
    alpha: float | None
    notes: list[str]
    withheld: int  # queries that fewer than `min_people` used
    unjudged: int  # pairs that were shown too little to tell
    form: str


def judgments(
    logs: Logs,
    output: File,
    *,
    estimator: str = ESTIMATORS[0],
    form: str = FORMS[0],
    similarity: str = SIMILARITIES[0],
    vectors: File | None = None,
    field: str | None = None,
    client: Any = None,
    index: str | None = None,
    body: Any = None,
    scope: str | None = None,
    config: Config | None = None,
    now: When = None,
) -> JudgmentsResult:
    """Judge every result that has enough evidence. One shown too little, or never, is left out.

    Scopes are judged apart, and `scope` asks for one only.
    A query that fewer than `min_people` used in its scope informs the estimates, and is not written.
    Similarity comes from a `vectors` file (doc_id, and vector or text), or from a `field` of the index.
    """
    request = Request(Path(output), estimator, form, similarity, vectors, field, body)
    config = settings_for(config, client, index)
    # Categories play no part here, and with one the whole index would be read.
    target = Target.of(client, index, config.replace(category_field=None)) if client and index else None
    if target is None:
        request.check_needs_no_index(config)

    with scratch_database() as database:
        counts = count(database, logs, config, Engine(client) if client else None)
        request.check_overwrites_no_log(counts)
        scope = logged_scope(counts.daily, scope)
        contents = read_contents(target, counts.ids()) if target and request.needs_engine_ids(config) else None
        by_document = counts.renamed(contents.aliases) if contents else counts
        weighed = with_cells_in_scope(weigh(by_document, config, now), scope)

        shareable = shareable_part(weighed, config)
        result = JudgmentsResult(
            output=str(request.output),
            queries=shareable.queries,
            pairs=shareable.pairs,
            estimator=estimator,
            alpha=None,
            notes=[*map(str, findings.in_logs(counts)), *map(str, in_signal(weighed))],
            withheld=shareable.withheld,
            unjudged=0,
            form=form,
        )
        if form == "weights":
            forms.write_weights(request.output, shareable)
            return result

        shown, source = shown_pairs(shareable.cells, weighed), Vectors(database, vectors, target, field)
        estimated = estimate(shown, request, source, config)
        judged = graded(shown, estimated.relevance)
        written = forms.write_graded(request, judged, source, contents, has_scopes=shareable.has_scopes)

    return replace(
        result,
        queries=len(written.rows["query"].unique()),
        pairs=len(written.rows),
        alpha=estimated.alpha,
        notes=[*result.notes, *written.notes],
        unjudged=shareable.pairs - len(judged),
    )
