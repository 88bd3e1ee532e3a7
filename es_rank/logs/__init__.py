"""Log files, event indices and rollups, reduced to daily counts."""
