"""Relevance judgments from clicks, and the files that other tools take.

shown.py gathers the pairs that were shown. relevance.py applies one of estimators.py to them, and judgments.py grades
the result and withholds rare queries. forms.py writes it. request.py holds what was asked for.
"""
