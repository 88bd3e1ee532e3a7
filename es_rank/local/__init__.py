"""A real OpenSearch on this machine, for trying and testing es_rank."""

VERSIONS = ("3.5.0", "2.19.1")
