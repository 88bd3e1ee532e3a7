"""Look up which families a query's clicked documents belong to, and remember them until the next model."""

import threading
from weakref import WeakKeyDictionary

from es_rank.dsl import MAX_DEPTH, Json
from es_rank.log import log
from es_rank.scoring.boost import Boost
from es_rank.serving import searches
from es_rank.serving.calls import Calls
from es_rank.serving.published import TIMEOUT_SECONDS
from es_rank.stored.model import Model

MOST_VARIANTS = 2000  # many may share one logged id


class FamilyBoosts:
    def __init__(self, index: str) -> None:
        self._index, self._lock = index, threading.Lock()
        self._by_field: WeakKeyDictionary[Boost, dict[str, Boost]] = WeakKeyDictionary()

    def of(self, boost: Boost, field: str | None) -> Calls[Boost]:
        """The boost for a search that collapses on `field`."""
        if not (field and boost.pairs.lifts):
            return boost
        with self._lock:
            if known := self._by_field.get(boost, {}).get(field):
                return known
        model, ids = boost.model, list(boost.pairs.lifts)
        try:
            by_family = boost.by_family(
                field,
                (yield from families_of(self._index, model.documents(ids), field, model.id_field, model)),
            )
        except Exception as error:
            log.warning("Variants in '%s' do not share their evidence for this search: %s", self._index, error)
            return boost
        with self._lock:
            self._by_field.setdefault(boost, {})[field] = by_family
        return by_family


def families_of(
    index: str, named: Json, field: str, id_field: str | None, model: Model | None
) -> Calls[dict[str, str | float]]:
    """By logged id. None of the user's filters apply, so a variant that has sold out still counts."""
    body = {
        "query": named,
        "size": min(MOST_VARIANTS, model.max_window if model else MAX_DEPTH),
        "_source": False,
        "docvalue_fields": list({field, id_field or field}),
    }
    reply = yield searches.search(index, body, searches.past_pipeline(model) if model else {}, TIMEOUT_SECONDS)
    return {
        str(key): hit["fields"][field][0]
        for hit in searches.whole(reply)["hits"]["hits"]
        if field in hit.get("fields", {})
        for key in (hit["fields"][id_field] if id_field else [hit["_id"]])
    }
