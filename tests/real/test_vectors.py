"""Vectors outlive every write, and vector searches keep their candidates."""

import json
import random
import re

import pytest

import es_rank
from tests.support.lifecycle import own_sources, ranked_ids, stages
from tests.support.shop import PLAIN_PAGE, graded, ids, shoes

pytestmark = pytest.mark.usefixtures("impatient")
NUMBER = 30
TARGET = [0.5, 0.25, 0.75]
KNN_VECTOR = {"type": "knn_vector", "dimension": 3, "method": {"name": "hnsw", "engine": "lucene", "space_type": "l2"}}
# The default quantises each segment apart, so that any write moves the scores a little.
DENSE_VECTOR = {"type": "dense_vector", "dims": 3, "similarity": "l2_norm", "index_options": {"type": "hnsw"}}
DERIVED = pytest.param(True, id="derived", marks=pytest.mark.needs("opensearch3"))
STORED = pytest.param(False, id="stored")


def vector(seed):
    rng = random.Random(seed)
    return [rng.randrange(1024) / 1024 for _ in range(3)]  # exact in 32 bits


def with_vectors(name="vector"):
    return {key: source | {name: vector(key)} for key, source in shoes(NUMBER).items()}


def with_nested_vectors():
    def parts(key):
        return [{"label": "a", "vector": vector(key)}, {"label": "b"}, {"label": "c", "vector": vector(key * 2)}]

    return {key: source | {"parts": parts(key)} for key, source in shoes(NUMBER).items()}


def nested(kind):
    return {"parts": {"type": "nested", "properties": {"label": {"type": "keyword"}, "vector": kind}}}


def knn_settings(derived):
    return {"index.knn": True, "index.knn.derived_source.enabled": derived}


def knn(field="vector", k=NUMBER):
    return {"knn": {field: {"vector": TARGET, "k": k}}}


def dense_knn(field="vector"):
    return {"knn": {"field": field, "query_vector": TARGET, "num_candidates": 10_000}}


def assert_unharmed(shop, client, query):
    sources, scores = own_sources(shop), shop.scores({"query": query})
    assert len(scores) == NUMBER
    ranked = []
    for _ in stages(shop, client, NUMBER):
        assert own_sources(shop) == sources
        assert shop.scores({"query": query}) == scores
        ranked.append(len(ranked_ids(shop)))
    assert ranked == [NUMBER, NUMBER, NUMBER, 0]


@pytest.mark.needs("knn")
@pytest.mark.parametrize("derived", [STORED, DERIVED])
def test_knn_vectors_survive(new_shop, kit_client, derived):
    shop = new_shop(with_vectors(), fields={"vector": KNN_VECTOR}, settings=knn_settings(derived))
    assert_unharmed(shop, kit_client, knn())


@pytest.mark.needs("knn")
@pytest.mark.parametrize("derived", [STORED, DERIVED])
def test_nested_knn_vectors_survive(new_shop, kit_client, derived):
    shop = new_shop(with_nested_vectors(), fields=nested(KNN_VECTOR), settings=knn_settings(derived))
    assert_unharmed(shop, kit_client, {"nested": {"path": "parts", "query": knn("parts.vector", 100)}})


@pytest.mark.needs("elasticsearch")
def test_dense_vectors_survive(new_shop, kit_client):
    assert_unharmed(new_shop(with_vectors(), fields={"vector": DENSE_VECTOR}), kit_client, dense_knn())


@pytest.mark.needs("elasticsearch")
def test_nested_dense_vectors_survive(new_shop, kit_client):
    shop = new_shop(with_nested_vectors(), fields=nested(DENSE_VECTOR))
    assert_unharmed(shop, kit_client, {"nested": {"path": "parts", "query": dense_knn("parts.vector")}})


@pytest.mark.needs("knn", "opensearch3")
def test_reading_an_index_with_derived_vectors_leaves_it_searchable(new_shop, client, kit_client):
    """On OpenSearch 3.5, the end of a scroll over ten adjacent documents closes their segment's vector file.

    From then on gets, and searches that return a source, answer 503 until the index is closed and opened.
    """
    shop = new_shop(with_vectors(), fields={"vector": KNN_VECTOR}, settings=knn_settings(True))
    log, sources = shop.log(graded(NUMBER)), shop.sources()
    es_rank.check(log, client=kit_client, index=shop.name)
    assert shop.sources() == sources
    es_rank.update(kit_client, shop.name, log, dry_run=True)
    assert shop.sources() == sources
    about = {"client": kit_client, "index": shop.name, "estimator": "mips", "field": "vector"}
    es_rank.judgments(log, shop.folder / "judged.csv", **about)
    assert shop.sources() == sources


@pytest.fixture
def capitalised(new_shop):
    return new_shop(with_vectors("titleVector"), fields={"titleVector": KNN_VECTOR}, settings=knn_settings(True))


@pytest.mark.needs("knn", "opensearch3")
def test_a_derived_vector_with_a_capital_in_its_name_survives(capitalised, kit_client):
    assert_unharmed(capitalised, kit_client, knn("titleVector"))


@pytest.mark.needs("knn", "opensearch3")
def test_documents_whose_vector_cannot_be_read_back_are_left_alone(capitalised, proxy):
    """OpenSearch 3.6 reads such a vector back as `1`. 3.5 does not, so the proxy plays that part."""

    def as_on_3_6(request):
        status, reply = proxy.forward(request)
        return status, re.sub(rb'"titleVector":\[.*?\]', b'"titleVector":1', reply)

    proxy.fault, query = as_on_3_6, {"query": knn("titleVector")}
    sources, scores = capitalised.sources(), capitalised.scores(query)
    results = []
    for result in stages(capitalised, proxy.client(), NUMBER):
        assert (result.written, result.failed) == (0, 0)
        assert (capitalised.sources(), capitalised.scores(query)) == (sources, scores)
        results.append(result)
    assert any("titleVector" in note for note in results[0].notes)


@pytest.mark.needs("knn")
@pytest.mark.parametrize("derived", [STORED, DERIVED])
def test_a_keyword_sent_as_a_number_keeps_its_spelling_beside_a_vector(new_shop, client, kit_client, derived):
    shop = new_shop({}, fields={"vector": KNN_VECTOR, "release": {"type": "keyword"}}, settings=knn_settings(derived))
    for key, source in with_vectors().items():
        client.index(index=shop.name, id=key, body=json.dumps(source)[:-1] + ', "release": 1.10}')

    def matches():
        client.indices.refresh(index=shop.name)
        return shop.scores({"query": {"term": {"release": "1.10"}}}).keys(), shop.scores({"query": knn()})

    before = matches()
    assert len(before[0]) == NUMBER
    for _ in stages(shop, kit_client, NUMBER):
        assert matches() == before


@pytest.mark.needs("knn")
@pytest.mark.parametrize("k", [5, 10])
def test_a_knn_query_keeps_its_candidates(new_shop, k):
    shop = new_shop(with_vectors(), fields={"vector": KNN_VECTOR}, settings={"index.knn": True})
    shop.update(graded(NUMBER))
    shop.client.indices.forcemerge(index=shop.name, max_num_segments=1)
    shop.client.indices.refresh(index=shop.name)
    body = {"query": knn(k=k)}
    plain = shop.search(body)["hits"]
    for settings in (PLAIN_PAGE, {}):
        page = shop.ranker(**settings).search(body, query="shoes", session_id="s")
        assert sorted(ids(page.hits)) == sorted(ids(plain["hits"]))
        assert page.response["hits"]["total"] == plain["total"]
