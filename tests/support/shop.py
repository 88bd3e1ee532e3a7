"""A scratch index on the real engine."""

import base64
import io
import json
import random

import pyarrow.parquet as pq
from opensearchpy import helpers

import es_rank
from es_rank import Config, Ranker
from es_rank.dsl import without
from tests.support.logs import count, write_csv

SHOES = {"query": {"match": {"title": "shoes"}}}
PLAIN_PAGE = {"explore": 0, "tail_floor": 0, "swap": 0}
_FIELDS = {"title": {"type": "text"}, "category": {"type": "keyword"}, "price": {"type": "float"}}


def shoes(number):
    return {f"d{n}": {"title": "shoes", "category": f"c{n % 3}", "price": n} for n in range(number)}


def graded(number, **about):
    """Counts in which a higher-numbered document is clicked more."""
    return [count(f"d{n}", 1000, 10 + 400 * n // number, **about) for n in range(number)]


def varied(number, seed=0):
    """Documents with many tied scores, and simulated counts for a third of them."""
    rng = random.Random(seed)
    words = ["red", "blue", "trail", "leather", "kids", "light", "wide"]
    documents = {
        f"d{n}": {
            "title": " ".join(["shoes", *rng.choices(words, k=rng.randint(0, 5))]),
            "category": f"c{n % 4}",
            "price": rng.randint(1, 100),
            "family": f"f{n % 150}",
        }
        for n in range(number)
    }
    rows = []
    for key in rng.sample(sorted(documents), number // 3):
        shown = int(rng.paretovariate(0.9) * 20)
        query = rng.choice(["shoes", "red shoes", *[f"other {n}" for n in range(20)]])
        rows.append(count(key, shown, int(shown * rng.betavariate(1, 6)), query=query))
    return documents, rows


def ids(hits):
    return [hit["_id"] for hit in hits]


def own(hit):
    """A plain client's hit, less es_rank's object."""
    return hit | ({"_source": without(hit["_source"], "_es_rank")} if "_source" in hit else {})


class Shop:
    def __init__(
        self, client, name, folder, documents, *, kit_client=None, shards=1, mappings=None, settings=None, fields=None
    ):
        self.client, self.name, self.folder, self.side = client, name, folder, f"es_rank-{name}"
        self._logs, self._kit_client = 0, kit_client or client
        body = {
            "settings": {"number_of_shards": shards, "number_of_replicas": 0} | (settings or {}),
            "mappings": {"properties": _FIELDS | {"family": {"type": "keyword"}} | (fields or {})} | (mappings or {}),
        }
        client.indices.create(index=name, body=body)
        self.add(documents)

    def add(self, documents, **action):
        actions = [{"_index": self.name, "_id": key, "_source": source} | action for key, source in documents.items()]
        helpers.bulk(self.client, actions, chunk_size=5000)
        self.client.indices.refresh(index=self.name)

    def log(self, rows):
        self._logs += 1
        return write_csv(self.folder / f"{self.name}-{self._logs}.csv", rows)

    def update(self, rows, *, client=None, index=None, settings=None, **options):
        config = Config(**(settings or {}))
        return es_rank.update(client or self._kit_client, index or self.name, self.log(rows), config=config, **options)

    def ranker(self, client=None, **settings):
        return Ranker(client or self._kit_client, self.name, config=Config(**settings))

    def search(self, body, **params):
        return self.client.search(index=self.name, body=body, **params)

    def scores(self, body):
        return {hit["_id"]: hit["_score"] for hit in self.search(body | {"size": 10_000})["hits"]["hits"]}

    def multipliers(self, body=SHOES, query=None, **settings):
        plain, boosted = self.scores(body), self.scores(self.ranker(**settings).rewrite(body, query=query))
        assert plain.keys() == boosted.keys()
        return {key: boosted[key] / plain[key] for key in plain}

    def sources(self):
        self.client.indices.refresh(index=self.name)
        return {hit["_id"]: hit["_source"] for hit in self.search({"size": 10_000})["hits"]["hits"]}

    def values(self):
        return {key: source["_es_rank"] for key, source in self.sources().items() if "_es_rank" in source}

    def side_text(self):
        """All that the side index holds, with its compressed parts unpacked."""
        self.client.indices.refresh(index=self.side)
        hits = self.client.search(index=self.side, body={"size": 1000})["hits"]["hits"]
        for hit in hits:
            if packed := hit["_source"].get("parquet"):
                hit["_source"]["parquet"] = pq.read_table(io.BytesIO(base64.b64decode(packed))).to_pylist()
        return json.dumps([[hit["_id"], hit["_source"]] for hit in hits])

    def is_untouched(self):
        mapping = self.client.indices.get_mapping(index=self.name)[self.name]["mappings"]["properties"]
        return not self.client.indices.exists(index=self.side) and "head" not in mapping.get("_es_rank", {}).get(
            "properties", {}
        )

    def drop(self):
        for name in (self.name, self.side, f"{self.side}-alias"):
            self.client.indices.delete(index=name, ignore_unavailable=True)
