"""Relevance judgments from clicks, and the files that other tools take.

sharing.py marks the queries that may be written, and shown.py gathers the pairs. relevance.py applies one of
estimators.py to them, judgments.py grades the result, and forms.py writes it. request.py holds what was asked for.
"""
