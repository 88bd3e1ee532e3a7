"""Replay other settings on held-out evidence, and advise."""
