"""Simulated counts in which each query has documents of its own, so that w_query is worth raising."""

from tests.support.logs import count

HOSTILE = '</td><script>document.title="owned"</script><img src=x>'
BODY = {"query": {"bool": {"must": {"match": {"title": "shoes"}}, "should": {"match": {"title": "{{query}}"}}}}}


def tuning_log(days=6):
    queries = [HOSTILE, *(f"query {n}" for n in range(11))]
    return [
        count(f"d{d}", 200, 80 if d % 12 == q else 4, query=query, age=age)
        for age in range(days)
        for q, query in enumerate(queries)
        for d in range(60)
    ]
