"""Requests to the cluster for batch work: scans, safe writes, the side index and its lease."""
