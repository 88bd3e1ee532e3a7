"""The rankers: their caches, and what they do on a fault or under load."""
