"""Stored scripts and a search template, for apps that do not run Python."""

import json

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.rendering import render
from es_rank.scoring.body import MIXED_FLOOR, matching
from es_rank.scoring.boost import Boost
from es_rank.scoring.popularity import painless
from es_rank.stored.model import Model
from es_rank.stored.names import script_ids
from es_rank.stored.values import OBJECT


def exported(config: Config, model: Model, side_index: str) -> Json:
    """The scripts by id, and the functions and parameters that use them."""
    ids = script_ids(side_index)
    boost = Boost(config, model, None)
    _, *others = boost.functions
    # A script even where `w` is 0, since the caller may pass another.
    source, defaults = painless(config.transform, model.value_fields), boost.popularity.params(config.w)

    def functions(params: Json) -> list[Json]:
        return [{"script_score": {"script": {"id": ids["popularity"], "params": params}}}, *others]

    query = boost.wrap(matching({"query": {"<query>": 0}}, floor=MIXED_FLOOR), functions({"<params>": 0}))
    del query["function_score"]["max_boost"]  # it would clip a larger `w` passed by the caller
    # Spaced out, and escaped within strings, so that no two braces of the JSON read as a Mustache tag.
    text = json.dumps(query, indent=0).replace("\n", " ").replace("{{", r"\u007b\u007b")
    head, rest = text.split('{ "<query>": 0 }')
    middle, tail = rest.split('{ "<params>": 0 }')
    template = render("search.mustache.j2", head=head, middle=middle, tail=tail, params=defaults, own_object=OBJECT)
    return {
        "model_version": model.version,
        "template": ids["search"],
        "params": defaults,
        "functions": functions(defaults),
        "scripts": {
            ids["popularity"]: {"script": {"lang": "painless", "source": source}},
            ids["search"]: {"script": {"lang": "mustache", "source": " ".join(template.split("\n"))}},
        },
    }
