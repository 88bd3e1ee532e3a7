"""Whether the ranking feeds on itself: the report's figures and its verdict.

exposure.py cuts what was shown into periods. figures.py measures it, verdict.py and thresholds.py judge the figures,
and page.py draws them.
"""
