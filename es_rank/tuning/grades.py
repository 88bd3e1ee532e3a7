"""The user's own judgments, under the ids that the logs use."""

from es_rank.catalogue.target import Target, chunks
from es_rank.dsl import first
from es_rank.engine import scan
from es_rank.logs.sources import File
from es_rank.offline import datasets
from es_rank.offline.datasets import Grades
from es_rank.tables.database import Database


def grades_by_logged_id(database: Database, file: File, target: Target) -> Grades:
    grades = datasets.read_grades(database, file)
    if not (target.id_field and datasets.is_workbench(file)):
        return grades
    # Workbench names documents by `_id`.
    logged = _logged_ids(target, sorted({key for graded in grades.values() for key in graded}))
    return {query: {logged.get(key, key): grade for key, grade in graded.items()} for query, graded in grades.items()}


def _logged_ids(target: Target, ids: list[str]) -> dict[str, str]:
    """By `_id`, the value of `id_field` in each of these documents."""
    found = {}
    for chunk in chunks(target, ids):
        body = {"query": {"ids": {"values": chunk}}, "_source": False, "docvalue_fields": [target.id_field]}
        for hit in scan.search(target.engine, target.name, body | {"size": target.max_window})["hits"]["hits"]:
            found[hit["_id"]] = str(first(hit.get("fields", {}), target.id_field, hit["_id"]))
    return found
