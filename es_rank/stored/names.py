"""The names of the side index and of its documents."""

import hashlib
import re

from es_rank.stored.model import Model

PREFIX = "es_rank-"
LAST_RUN_ID = "last-run"
STATE_ID, LEASE_ID = "model", "lease"


def side_name(index: str) -> str:
    if re.fullmatch(r"[a-z0-9._-]{1,200}", index):
        return PREFIX + index
    return PREFIX + hashlib.sha256(index.encode()).hexdigest()[:16]


def query_bucket_id(model: Model, key: str) -> str:
    """Queries share documents, which makes publishing them many times faster."""
    return f"{model.version}-queries-{int(key, 16) % model.query_buckets}"


def people_bucket_id(model: Model, key: str) -> str:
    return f"{model.version}-people-{int(key, 16) % model.people_buckets}"


def part_id(model: Model, table: str, part: int) -> str:
    return f"{model.version}-{table}-{part}"


def lender_part_id(model: Model, part: int) -> str:
    return part_id(model, "lenders", part)


def control_id(key: str) -> str:
    return f"control-{key}"


def script_ids(side_index: str) -> dict[str, str]:
    return {role: f"{side_index}-{role}" for role in ("popularity", "search")}
