"""A closed loop of simulated clicks, for comparing rankings.

A collection (shop.py, or collection_files.py) and a scenario make a world, which holds the truth. loop.py runs one
policy in it (kit.py, or baselines.py), and comparison.py runs them all.
"""
