"""What a test may ask for with `@pytest.mark.needs(...)`, and which of it an engine has."""

FEATURES = {
    "opensearch": "OpenSearch",
    "opensearch3": "OpenSearch 3",
    "elasticsearch": "Elasticsearch (--elasticsearch)",
    "security": "a secured node (--security)",
    "knn": "the k-NN plugin (--plugins)",
    "neural": "the neural search plugin (--plugins --opensearch 2.19.1)",
    "painless": "Painless",
    "mustache": "search templates",
    "reindex": "the reindex module",
    "ingest": "ingest processors",
    "analysis": "the common analysers",
    "join": "join fields",
    "mapper-extras": "field types such as rank_feature and scaled_float",
    "rank-eval": "the rank evaluation API",
}
_PROVIDERS = {
    "opensearch-knn": "knn",
    "opensearch-neural-search": "neural",
    "lang-painless": "painless",
    "lang-mustache": "mustache",
    "reindex": "reindex",
    "ingest-common": "ingest",
    "analysis-common": "analysis",
    "parent-join": "join",
    "mapper-extras": "mapper-extras",
    "rank-eval": "rank-eval",
}


def features_of(client):
    # Elastic's bare server does not answer `GET /`.
    node, *_ = client.nodes.info(metric="plugins")["nodes"].values()
    engine = "elasticsearch" if "build_flavor" in node else "opensearch"
    loaded = {each["name"] for each in node["modules"] + node["plugins"]}
    provided = {feature for name, feature in _PROVIDERS.items() if name in loaded}
    return {engine, engine + node["version"].split(".")[0]} | provided
