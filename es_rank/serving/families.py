"""Look up which families a query's clicked documents belong to, and remember them until the next model."""

import threading
from weakref import WeakKeyDictionary

from es_rank.log import log
from es_rank.scoring.boost import Boost
from es_rank.serving import searches
from es_rank.serving.calls import Calls
from es_rank.serving.published import TIMEOUT_SECONDS

DOCUMENTS_PER_ID = 4  # behind an alias, or under an `id_field` that variants share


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
        try:
            by_family = boost.by_family(field, (yield from self._families(boost, field)))
        except Exception as error:
            log.warning("Variants in '%s' do not share their evidence for this search: %s", self._index, error)
            return boost
        with self._lock:
            self._by_field.setdefault(boost, {})[field] = by_family
        return by_family

    def _families(self, boost: Boost, field: str) -> Calls[dict[str, str | float]]:
        """By logged id. None of the user's filters apply, so a variant that has sold out still counts."""
        model, ids = boost.model, list(boost.pairs.lifts)
        body = {
            "query": model.documents(ids),
            "size": min(DOCUMENTS_PER_ID * len(ids), model.max_window),
            "_source": False,
            "docvalue_fields": list({field, model.id_field or field}),
        }
        reply = searches.whole(
            (yield searches.search(self._index, body, searches.past_pipeline(model), TIMEOUT_SECONDS))
        )
        return {
            str(key): hit["fields"][field][0]
            for hit in reply["hits"]["hits"]
            if field in hit.get("fields", {})
            for key in (hit["fields"][model.id_field] if model.id_field else [hit["_id"]])
        }
