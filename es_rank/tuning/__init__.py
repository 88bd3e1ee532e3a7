"""Replay other settings on held-out evidence, and advise.

querying.py finds each query's candidates, and replay.py ranks them under any setting. samples.py says what each is
worth, from later clicks or from grades.py. advice.py picks a setting, and page.py draws the choice.
"""
