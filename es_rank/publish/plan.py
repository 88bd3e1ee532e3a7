"""Decide what to publish, and which documents to write. Nothing here changes the cluster."""

from dataclasses import dataclass, replace

import pyarrow as pa

from es_rank.catalogue.contents import Contents
from es_rank.catalogue.value_columns import VALUE_COLUMNS
from es_rank.config import Config
from es_rank.publish import arrivals, storage
from es_rank.publish.storage import ModelParts
from es_rank.publish.writing import WritePlan
from es_rank.scoring.popularity import Popularity
from es_rank.signals.shrink import Signals
from es_rank.signals.weigh import Weighed
from es_rank.stored.model import Model
from es_rank.stored.people import person_keys
from es_rank.stored.state import State
from es_rank.stored.values import NEUTRAL
from es_rank.tables.database import Table

_SPANS = pa.list_(pa.list_(pa.int64()))


@dataclass(frozen=True)
class UpdatePlan:
    model: Model
    state: State  # with `model` as its current one
    parts: ModelParts
    writes: WritePlan


def plan_update(
    weighed: Weighed, signals: Signals, profiles: Table, contents: Contents, state: State, config: Config
) -> UpdatePlan:
    target, popularity = contents.target, Popularity.of(signals.fit, config)
    arrived = arrivals.advanced(state.arrivals, target, weighed.day, config.new_days)
    new_spans = arrivals.new_spans(arrived, target.indices)
    # At an index's first update, nothing is known to be new.
    known_spans = {each.name: new_spans[each.name] if state.arrivals.get(each.uuid) else [] for each in target.indices}
    documents = _new_values(signals, contents, known_spans, weighed.day, config)

    values = documents.database.create(
        "values",
        f"""SELECT DISTINCT ON (doc_id) doc_id, {VALUE_COLUMNS} FROM {documents}
            WHERE lift IS NOT NULL AND doc_id IS NOT NULL ORDER BY ALL""",
    )
    parts = ModelParts(values, signals.queries, signals.lenders, profiles, contents.scanned)
    model = storage.versioned(replace(_draft(weighed, signals, contents, config), new_spans=new_spans), parts)
    previous = state.current
    if state.current and state.current.version == model.version:
        model, previous = replace(model, last_writes=state.current.last_writes), state.previous
    next_state = State(
        current=model,
        previous=previous,
        arrivals=arrived,
        params=popularity.params(config.w),
        secret=state.secret,
        reusing_versions=state.reusing_versions,
        key_check=person_keys(state.secret)(""),
    )
    return UpdatePlan(model, next_state, parts, WritePlan.of(documents, target, config, state))


def plan_restore(contents: Contents, values_by_id: Table, state: State, config: Config) -> WritePlan:
    """The writes that leave the index with exactly these values."""
    documents = values_by_id.database.derive(
        "publish/restored_values", documents=contents.documents, values_by_id=values_by_id
    )
    return WritePlan.of(documents, contents.target, config, state)


def _new_values(
    signals: Signals, contents: Contents, new_spans: dict[str, list[list[int]]], day: int, config: Config
) -> Table:
    database, popularity = contents.documents.database, Popularity.of(signals.fit, config)
    # The tolerance is on `pop`, so work that out for each lift in play. They are few, being rounded.
    lifts = database.arrow(
        f"""SELECT lift::FLOAT AS lift FROM {signals.documents} UNION SELECT lift::FLOAT FROM {signals.categories}
            UNION SELECT coalesce(lift, {NEUTRAL}::FLOAT) FROM {contents.documents} UNION SELECT {NEUTRAL}::FLOAT"""
    )["lift"]
    return database.derive(
        "publish/new_values",
        documents=contents.documents,
        document_signals=signals.documents,
        category_signals=signals.categories,
        pops=database.put("pops", {"lift": lifts, "pop": list(map(popularity, lifts.to_pylist()))}),
        new_spans=database.put("new_spans", {"_index": list(new_spans), "spans": pa.array(new_spans.values(), _SPANS)}),
        neutral=f"{NEUTRAL}::FLOAT",
        day=day,
        new_days=config.new_days,
        tolerance=config.tolerance,
    )


def _draft(weighed: Weighed, signals: Signals, contents: Contents, config: Config) -> Model:
    """The model, but for its version."""
    target, documents = contents.target, contents.documents
    if config.write_documents:
        has_format_1 = bool(documents.database.value(f"SELECT bool_or(has_format_1) FROM {documents}"))
    else:  # the user's own indexer may go on writing format 1's object
        has_format_1 = target.value_fields.with_format_1
    return Model(
        version="",
        day=weighed.day,
        fit=signals.fit,
        settings=config.model_dump(mode="json"),
        id_field=target.id_field,
        shards=sum(index.shards for index in target.indices),
        max_window=target.max_window,
        has_search_pipeline=any(index.has_search_pipeline for index in target.indices),
        has_source=all(index.has_source for index in target.indices),
        has_format_1_values=has_format_1,
        inference_fields=sorted({name for index in target.indices for name in index.inference_fields}),
        stored_fields=sorted({name for index in target.indices for name in index.stored_fields}),
        interest_fields=target.interest_fields,
        recent_clicks=weighed.feed.recent_clicks,
        has_scopes=bool(documents.database.value(f"SELECT count(scope) FROM {signals.queries}")),
    )
