"""Real clicks, through a real engine: learn from those before a day, and rank the queries of those that follow."""

import argparse
import csv
import tempfile
from collections import Counter, defaultdict
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from opensearchpy import helpers

import es_rank
from es_rank.stored.queries import normalise_query
from scripts.benchmarks import common

INDEX = "bench-clicks"
STRETCHES = {"4 to 15 October": date(2011, 10, 4), "22 September to 3 October": date(2011, 9, 22)}
CUTS, CUT_DAYS = 3, 4
KNOWN_PEOPLE = 3
TOP = 10
BODIES = {"any word": {}, "fuzziness AUTO": {"fuzziness": "AUTO"}, "operator and": {"operator": "and"}}
KIT, RECIPE = "es_rank", "BM25 + this query's clicks"


def body_for(query, options):
    return {"query": {"multi_match": {"query": query, "fields": ["title^2", "text"], **options}}, "_source": False}


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def load(client, products):
    for name in (INDEX, f"es_rank-{INDEX}"):
        client.indices.delete(index=name, ignore_unavailable=True)
    client.indices.create(index=INDEX, body={"settings": {"number_of_shards": 1, "number_of_replicas": 0}})
    documents = (
        {"_index": INDEX, "_id": each["doc_id"], "title": each["title"], "text": each["text"]} for each in products
    )
    helpers.bulk(client, documents, refresh=True)


def scores_of(client, body, size):
    hits = client.search(index=INDEX, body=body | {"size": size})["hits"]["hits"]
    return {hit["_id"]: hit["_score"] for hit in hits}


def best(scores):
    return sorted(scores, key=scores.get, reverse=True)[:TOP]


def outcomes(client, products, clicks, options, scores, cut, folder):
    """For each ranking and later click: whether its query is known, its reciprocal rank, and whether it found none."""
    # A shop's own engine could have shown no product that the body does not match.
    earlier = [each for each in clicks if each["timestamp"] < str(cut) and each["doc_id"] in scores[each["query"]]]
    later = [each for each in clicks if str(cut) <= each["timestamp"] < str(cut + timedelta(CUT_DAYS))]
    # The baselines get our one vote for each person and day, and our spelling of the query.
    votes = {(each["query"], each["doc_id"], each["user_id"], each["timestamp"][:10]) for each in earlier}
    by_pair, by_product, people = (
        Counter(vote[:2] for vote in votes),
        Counter(vote[1] for vote in votes),
        defaultdict(set),
    )
    for query, _, person, _ in votes:
        people[query].add(person)

    with (log := folder / "clicks.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(clicks[0]))
        writer.writeheader()
        writer.writerows(earlier)
    load(client, products)
    es_rank.update(client, INDEX, log, config=es_rank.Config())
    ranker, found = es_rank.Ranker(client, INDEX), defaultdict(list)

    def ranked(query, options, person):
        page = ranker.search(body_for(query, options), query=query, session_id=person)
        assert page.ranked
        return [hit["_id"] for hit in page.hits]

    for click in later:
        query, own = click["query"], scores[click["query"]]
        rankings = {
            KIT: ranked(query, options | {"_name": "es_rank"}, click["user_id"]),
            "es_rank, with no mark": ranked(query, options, click["user_id"]),
            RECIPE: best({key: score + by_pair[query, key] for key, score in own.items()}),
            "BM25 × log10(2 + clicks)": best(
                {key: score * np.log10(2 + by_product[key]) for key, score in own.items()}
            ),
            "BM25": best(own),
        }
        for name, ranking in rankings.items():
            value = 1 / (1 + ranking.index(click["doc_id"])) if click["doc_id"] in ranking else 0
            found[name].append((len(people[query]) >= KNOWN_PEOPLE, value, not ranking))
    return found


def print_table(title, runs):
    means = {}
    for name in runs[0]:
        is_known, values, is_empty = np.array([each for run in runs for each in run[name]]).T
        means[name] = np.array(
            [values.mean(), values[is_known > 0].mean(), values[is_known == 0].mean(), is_empty.mean()]
        )
    common.print_header(f"MRR@10, {title}", "All", "Known", "Rare", "Empty pages")
    for name, (*mrrs, empty) in means.items():
        common.print_row(name, *(f"{each:.4f}" for each in mrrs), f"{empty:.2%}")
    common.print_row("es_rank against adding clicks", *(f"{each:.3f}×" for each in means[KIT] / means[RECIPE]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds xbox/")
    common.engine_options(parser)
    options = parser.parse_args()
    products = read(options.data / "xbox/products.csv")
    clicks = [each | {"query": normalise_query(each["query"])} for each in read(options.data / "xbox/clicks.csv")]
    with common.engine(options) as client, tempfile.TemporaryDirectory() as folder:
        for body, how in BODIES.items():
            load(client, products)
            queries = {each["query"] for each in clicks}
            scores = {query: scores_of(client, body_for(query, how), len(products)) for query in queries}
            for stretch, start in STRETCHES.items():
                cuts = [start + timedelta(number * CUT_DAYS) for number in range(CUTS)]
                runs = [outcomes(client, products, clicks, how, scores, cut, Path(folder)) for cut in cuts]
                print_table(f"{body}, {stretch}", runs)


if __name__ == "__main__":
    main()
