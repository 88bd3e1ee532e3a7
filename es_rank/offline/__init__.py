"""Ranking with no engine, for tuning and simulation, and the data sets that they read."""
