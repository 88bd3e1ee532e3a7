"""Bounded, debiased popularity ranking for Elasticsearch and OpenSearch. __init__.pyi lists the public names."""

import lazy_loader

# Loaded on first use, so that a search app never imports DuckDB and `es-rank --help` imports next to nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
