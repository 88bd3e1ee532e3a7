"""Work with OpenSearch's User Behavior Insights plugin, which records every search that has `ext.ubi`."""

from dataclasses import replace

from es_rank.dsl import Json, filter_for, without
from es_rank.page.hit import Hit
from es_rank.page.request import Request

_OWN_ATTRIBUTES = ("slot", "propensity", "swapped", "relevance", "model_version", "scope")


def parameters(part: Json) -> Json | None:
    """Of a body, or of the reply to it."""
    found = (part.get("ext") or {}).get("ubi")
    return found if isinstance(found, dict) else None


def unrecorded(request: Request) -> Request:
    """The searches that a page is composed from are not what anybody saw."""
    others = without(request.body["ext"], "ubi")
    return replace(request, body=without(request.body, "ext") | ({"ext": others} if others else {}))


def recording_search(body: Json, hits: list[Hit]) -> Json:
    """A search whose hits are the page's, in its order, for the plugin to record."""
    ubi = body["ext"]["ubi"]
    places = [
        {"constant_score": {"filter": filter_for([hit.raw]), "boost": len(hits) - place}}
        for place, hit in enumerate(hits)
    ]
    return {
        "query": {"bool": {"should": places}} if places else {"match_none": {}},
        "size": len(hits),
        "_source": ubi.get("object_id_field") or False,
        "ext": {"ubi": ubi},
    } | ({"pit": body["pit"]} if "pit" in body else {})


def event(impression: Json, application: str, id_field: str | None) -> Json:
    """The schema allows no nulls."""

    def stated(fields: Json) -> Json:
        return {name: value for name, value in fields.items() if value is not None}

    shown = {"object_id": impression["doc_id"], "object_id_field": id_field or "_id"}
    attributes = {
        "object": None if impression["doc_id"] is None else shown,
        "position": {"ordinal": impression["position"]} if impression["position"] else None,
        "es_rank": stated({name: impression[name] for name in _OWN_ATTRIBUTES}),
    }
    people = {name: str(impression[name]) for name in ("user_id", "session_id") if impression[name] is not None}
    about = {
        "action_name": impression["action"],
        "application": application,
        "timestamp": impression["timestamp"],
        "query_id": impression["search_id"],
        "user_query": impression["query"],
    }
    return stated(about) | people | {"event_attributes": stated(attributes)}
