"""What is stored about one person, and under which key."""

import hmac
import os
from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import BaseModel, TypeAdapter

from es_rank.errors import RefusedError

NEVER = -1


class Profile(NamedTuple):
    oldest_ms: int  # the time of the oldest click that it rests on
    affinities: dict[str, float]  # by interest, from 0 to 1

    @classmethod
    def from_json(cls, stored: str) -> Profile:
        return _PROFILE.validate_json(stored)


_PROFILE = TypeAdapter(Profile)
NO_PROFILE = Profile(0, {})


class Control(BaseModel, frozen=True):
    """What a person has dismissed, and when they were last forgotten. It outlives every model."""

    control: Literal[True] = True  # which is how a search of the side index finds it
    dismissed: tuple[str, ...] = ()
    forgotten_ms: int = NEVER


def interest_name(field: str, value: object) -> str:
    return f"{field.removesuffix('.keyword')}={value}"


def person_keys(secret: str, key_check: str = "") -> Callable[[str], str]:
    """From a user id to its key. With ES_RANK_USER_KEY set, the side index alone cannot test a guess at an id.

    `key_check` is the key that the last update gave the empty id. Under another key, everyone would be a stranger.
    """
    hmac_key = (secret + os.environ.get("ES_RANK_USER_KEY", "")).encode()

    def key_of(user_id: str) -> str:
        return hmac.digest(hmac_key, user_id.strip().encode(errors="replace"), "sha256")[:16].hex()

    if key_check and key_of("") != key_check:
        raise RefusedError("ES_RANK_USER_KEY is not the one that the last update had. Set the same key everywhere.")
    return key_of
