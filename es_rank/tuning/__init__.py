"""Replay other settings on held-out evidence, and advise.

querying.py finds each query's candidates, and replay.py ranks them under any setting. samples.py says what each is
worth, from later clicks or from grades.py. served.py finds the setting to beat, advice.py picks one, and
page.py draws the choice.
"""
