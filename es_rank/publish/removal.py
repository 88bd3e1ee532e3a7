"""Remove the side index."""

from collections.abc import Iterator

from es_rank.engine.client import path
from es_rank.engine.side import Document, SideIndex
from es_rank.stored.names import control_id
from es_rank.stored.people import NEVER, Control
from es_rank.stored.state import State


def remove_side_index(side: SideIndex) -> Iterator[str]:
    """Who asked to be forgotten stays on record, or a later update would build their profiles from the logs.

    Yields a note if anyone did.
    """
    controls = side.controls()
    forgotten = {key: each.forgotten_ms for key, each in controls.items() if each.forgotten_ms != NEVER}
    if not forgotten:
        side.engine.find("DELETE", path(side.name))
        return
    kept = {key: Control(forgotten_ms=when).model_dump() for key, when in forgotten.items()}
    side.write(Document(control_id(key), kept.get(key)) for key in controls)
    state = side.state()
    side.publish(State(secret=state.secret, key_check=state.key_check))
    yield (
        f"'{side.name}' stays, with nothing but the keyed hashes of those who were forgotten ({len(forgotten):,}), "
        "so that no later update builds their profiles again. Delete it once their clicks have left your logs."
    )
