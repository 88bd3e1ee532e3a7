"""Relevance judgments from clicks, and the files that other tools take."""
