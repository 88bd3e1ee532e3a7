"""The user's own search body, filled in for a logged query."""

from typing import Any

from es_rank.dsl import Json
from es_rank.errors import BodyError
from es_rank.scoring.body import PLACEHOLDER, any_field, as_dict, with_query


def body_for(template: Any, query: str) -> Json:
    """The template with the query in place of {{query}} in its strings. With none, a match on every field."""
    if template is None:
        return any_field(query)
    body = as_dict(template)
    if with_query(body, "") == body:
        raise BodyError(f"The body does not say where the query goes. Put {PLACEHOLDER} in one of its strings.")
    return dict(with_query(body, query))
