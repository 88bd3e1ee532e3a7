"""Settings travel with the model, so a job that is given none takes those that were published."""

from typing import Any

from es_rank.config import Config
from es_rank.engine.client import Engine, path
from es_rank.errors import ConfigError, EngineError
from es_rank.stored.names import STATE_ID, side_name
from es_rank.stored.state import State


def settings_for(config: Config | None, client: Any, index: str | None) -> Config:
    if index and client is None:
        raise ConfigError(f"'{index}' is in the cluster. Give its URL with --url.")
    return config or (published_settings(client, index) if index else None) or Config()


def published_settings(client: Any, index: str) -> Config | None:
    model = published_state(client, index).current
    return model.config if model else None


def published_state(client: Any, index: str) -> State:
    """Empty before the first update, and for a role that has nothing to do with the side index."""
    try:
        # Not retried: this is a job's first call, and a wrong URL should fail at once.
        found = Engine(client).once("GET", path(side_name(index), "_doc", STATE_ID))
    except EngineError as error:
        if error.status not in (403, 404):
            raise
        return State()
    if not isinstance(found, dict) or "current" not in found.get("_source", {}):
        return State()
    return State.from_source(found["_source"])
