"""Whether the ranking feeds on itself: the report's figures and its verdict."""
