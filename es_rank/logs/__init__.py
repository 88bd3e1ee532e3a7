"""Log files, event indices and rollups, reduced to daily counts. `sources.count_files` shows the stages in order."""
